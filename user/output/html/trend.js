// Weight over time, the choice of a period, and what changed.

const TICK_SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400, 172800, 604800];
const FIRST_CHANGES = 5;

/** Where each step is drawn. Neighbours that overlap, as those of several hosts do, meet halfway. */
const extents = steps.map((step, index) => {
  const border = (a, b) => a && b && a.end > b.start ? (a.lastMiddle + b.firstMiddle) / 2 : null;
  const start = border(steps[index - 1], step) ?? step.start;
  return { start, end: Math.max(border(step, steps[index + 1]) ?? step.end, start + 1) };
});
const timeFraction = time => (time - extents[0].start) / (extents.at(-1).end - extents[0].start);
const placed = (from, to) => ({ left: `${100 * from}%`, width: `${100 * (to - from)}%` });

const TRENDS = {
  service: rows => groupBy(rows, row => serviceColour(serviceOf(row))).sort((a, b) => a.key.localeCompare(b.key)).map(group =>
    ({ ...group, colour: group.key, label: group.key === "service-rest" ? "other services" : serviceOf(group.rows[0]) })),
  "page size": rows => {
    const isOwn = what => !hasNoAccess(what) && what.mapping !== KERNEL;
    const part = (label, colour, some) => ({ label, colour, rows: some, weight: sum(some) });
    return [...pageParts(having(rows, isOwn)), part("the kernel's own memory", "kernel", having(rows, what => !isOwn(what) && !hasNoAccess(what))),
      part("no access", "none", having(rows, hasNoAccess))].filter(({ weight }) => weight);
  },
};

const rateText = rate => isTime ? `${coresText(rate)} cores` : `${count(Math.round(rate * 1e9))} ${unitName} a second`;

function timeAxis() {
  const { start } = extents[0], { end } = extents.at(-1), most = innerWidth < 640 ? 4 : 10, day = 86400e3;
  const every = 1000 * TICK_SECONDS.find(seconds => (end - start) / seconds / 1000 <= most) || Math.ceil((end - start) / most / day) * day;
  const label = time => time % day ? moment(time).slice(11, every < 60e3 ? 19 : 16) : moment(time).slice(5, 10);
  const ticks = [];
  for (let time = Math.ceil(start / every) * every; time <= end; time += every) ticks.push([timeFraction(time), label(time)]);
  return axis(ticks);
}

/** Ticks are [fraction, label]. */
const axis = ticks => el("div.axis", ticks.map(([at, label]) =>
  el("span", { style: { left: `${100 * at}%` } }, el("span", { style: { transform: `translateX(-${at < 0.07 ? 0 : at > 0.93 ? 100 : 50}%)` } }, label))));

function chart(columns, peak, readout) {
  const choose = (a, b, isSmall) => narrow({ first: Math.min(a, b), last: Math.max(a, b) }, isSmall);
  const stepAt = event => {
    const box = node.getBoundingClientRect(), at = (event.clientX - box.left) / box.width;
    const distances = extents.map(({ start, end }) => Math.max(timeFraction(start) - at, at - timeFraction(end)));
    return distances.indexOf(Math.min(...distances));
  };
  const mark = (a, b) => [...node.children].forEach((bar, index) => bar.classList.toggle("outside", index < Math.min(a, b) || index > Math.max(a, b)));
  // The period grows from `anchor` to its other end.
  const move = to => event => {
    const anchor = view.anchor === wanted.last ? wanted.last : wanted.first, end = anchor === wanted.first ? wanted.last : wanted.first;
    const next = clamp(to(selection.hasPeriod || view.anchor === anchor ? end : null), 0, steps.length - 1);
    view.anchor = event.shiftKey && selection.hasPeriod ? anchor : next;
    choose(view.anchor, next, true);
  };
  let dragged = null;
  const node = el("div.chart", {
    tabindex: 0, role: "application", "data-focus": "chart", "aria-label": "Period: arrows choose a step, Shift extends, Escape takes all",
    onpointerdown: event => { if (!event.button) { dragged = stepAt(event); node.setPointerCapture(event.pointerId); } },
    onpointermove: event => { readout(stepAt(event)); if (dragged !== null) mark(dragged, stepAt(event)); },
    onpointerup: event => { if (dragged !== null) choose(view.anchor = dragged, stepAt(event)); },
    onpointercancel: () => { dragged = null; mark(wanted.first, wanted.last); },
    onpointerleave: () => readout(),
    onkeydown: onKeys({
      ArrowLeft: move(end => (end ?? steps.length) - 1), ArrowRight: move(end => (end ?? -1) + 1), Home: move(() => 0), End: move(() => Infinity),
      Escape: () => { view.anchor = null; choose(0, steps.length - 1); }, " ": () => {},
    }),
  }, columns.map((parts, index) => el("div", { style: placed(timeFraction(extents[index].start), timeFraction(extents[index].end)) },
    parts.map(part => el("span", { style: { height: `${100 * part.rate / peak}%`, background: paint(part.colour) } })))));
  mark(wanted.first, wanted.last);
  return node;
}

function changeText({ kind, data: name, restarts, old, new: now, significant, over }) {
  const load = isTime ? "cores in use" : "share of the host";
  const level = side => side.cores !== null ? coresText(side.cores) : side.percent === null ? "unknown" : rounded(side.percent) + "%";
  const what = {
    restart: `${restarts > 1 ? `last of ${restarts} restarts` : "restarted"}; on huge pages`, "huge-pages": "on huge pages",
    came: `started or woke; ${load}`, went: `ended or fell idle; ${load}`, load, data: ["share of ", code(name)],
  }[kind];
  return [what, ": ", el("b", `${level(old)} → ${level(now)}`),
    over ? ` for ${duration((Date.parse(now.end) - Date.parse(now.start)) * 1e6)}` : !significant && level(old) !== "unknown" && level(now) !== "unknown" && " (within noise)"];
}

function changeList() {
  const services = new Set(selection.anyTime.map(serviceOf)), start = steps[wanted.first].start, end = steps[wanted.last].end;
  const changes = (data.changes ?? []).filter(change => services.has(change.service) &&
    Date.parse(change.new.start) + 1000 >= start && Date.parse(change.old.end) <= end);
  const [shown, more] = some("all changes", changes, FIRST_CHANGES), keyOf = change => `change ${data.changes.indexOf(change)}`;
  const side = (change, name, label) => button("button", `${keyOf(change)} ${name}`, () => narrow({
    ...stepsBetween(Date.parse(change[name].start), Date.parse(change[name].end) + 1), conditions: withCondition({ key: "service", text: change.service }),
  }), label);
  return changes.length && el("div", { id: "changes" }, el("h3", "What changed, largest first"),
    wholeNote(selection.isNarrowed, "These levels are of whole services, found in the whole report"),
    table([
      { title: "When (UTC)", show: change => opener(keyOf(change), false, clock(change.new.start)) },
      { title: "Service", show: change => (change.service ?? "unknown") + onHost(change) },
      { title: "Change", wide: true, show: changeText },
    ], shown, (change, colspan) => isOpen(keyOf(change)) && el("tr", el("td.detail", { colspan },
      el("div.controls", side(change, "old", "Show before"), side(change, "new", "Show after")), commandBlock(change.command)))), more);
}

function trendSection() {
  const names = Object.keys(TRENDS), partsOf = TRENDS[names[view.trend ?? 0]];
  const byStep = new Map(groupBy(selection.anyTime, row => row.who.step.index).map(group => [group.key, group.rows]));
  const columns = steps.map(step => partsOf(byStep.get(step.index) ?? []).map(part => ({ ...part, rate: rateOf(part.rows, step.hosts) })));
  const peak = Math.max(...columns.map(parts => sum(parts, "rate")));
  const line = el("p.readout", { "aria-live": "polite" });
  const readout = index => {
    const [from, to, rows, inSteps] = index === undefined ? [wanted.first, wanted.last, selection.rows, selection.steps]
      : [index, index, byStep.get(index) ?? [], steps[index].hosts];
    fill(line, `${clock(steps[from].start)} to ${clock(steps[to].end)}: ${rateText(rateOf(rows, inSteps))}`,
      sum(rows) && `; ${captions(partsOf(rows))}`, hugeShare(rows) !== null && `. On huge pages: ${ratioText(hugeShare(rows))}`, ".");
  };
  const hasGaps = extents.some((extent, index) => index && timeFraction(extent.start) - timeFraction(extents[index - 1].end) > 0.002);
  readout();
  return section("trend", "Trend", el("div.controls",
    choice("from", "From", steps.map(step => clock(step.start)), wanted.first, first => narrow({ first, last: Math.max(first, wanted.last) })),
    choice("to", "to", steps.map(step => clock(step.end)), wanted.last, last => narrow({ last, first: Math.min(last, wanted.first) })),
    choice("series", "by", names, view.trend ?? 0, trend => setView({ trend }))),
  el("div.spread", soft(`Peak: ${rateText(peak)}`), legend([...partsOf(selection.anyTime), ...hasGaps ? [{ label: "not recorded", colour: "gap" }] : []])),
  selection.trendFallsShort && el("p.scope", "To stay small, this page holds fewer names over time than in all, so these bars lack some of the selection. ",
    offer("For a page that has them:", pageCommand())),
  chart(columns, peak || 1, readout), timeAxis(), line,
  el("p.soft", "Drag to select a period, or use the arrow keys and Shift. Times are UTC.",
    sum(hostSteps, "runs") > 2 * hostSteps.length && " A bar holds several snapshots.",
    selection.hasPeriod && !selection.source && sum(selection.steps, "runs") > 2 * selection.steps.length &&
      offer(" For a page of this period in finer steps:", pageCommand())),
  changeList());
}

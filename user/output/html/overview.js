// The heading, the key figures, the services, the page sizes and the notes.

const FIRST_SERVICES = 8, FIRST_PROCESSES = 10, SERVICE_COLOURS = 6;

const colouredServices = groupBy(facts, serviceOf).map(group => group.key).filter(name => name !== OTHER).slice(0, SERVICE_COLOURS);
const serviceColour = name => colouredServices.includes(name) ? `service-${colouredServices.indexOf(name)}` : "service-rest";

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
}

function pageHeading() {
  const when = !data.undated ? span(data.start, data.end)
    : `time of recording unknown (${data.snapshots > 1 ? "the times below are the files' dates" : `its file is of ${moment(data.end)} UTC`})`;
  const parts = [
    data.snapshots > 1 && plural(data.snapshots, "snapshot"), when,
    data.stats.lost_process_records && `${plural(data.stats.lost_process_records, "process record")} lost`,
    data.host && data.cpus && plural(data.cpus, "CPU"),
    `source: ${data.source}${data.pmu ? ` with ${data.pmu.source}` : ""}${data.source_note ? ` (${data.source_note})` : ""}, so shares are ${data.unit_meaning}`,
  ];
  const flip = () => setTheme(document.documentElement.dataset.theme === "dark" ? "light" : "dark");
  return el("header",
    el("div.spread", el("h1", document.title), el("button", { id: "theme", onclick: flip }, "Light / dark")),
    el("p.soft", parts.filter(part => part).join(" · ")),
    data.caveats.length && el("p.scope", { id: "caveats" }, prose(data.caveats.join(" "))),
    data.left_out.length && el("p.scope.lines", { id: "left-out" }, data.left_out.join("\n")));
}

function selectionSummary() {
  const doubts = selectionDoubts();
  return selection.isNarrowed && el("div", { id: "selection" },
    el("p.soft", `${count(selection.samples)} of ${plural(data.samples, "sample")}. Shares below are of those. `, offer("The same as text:", commandFor(["report"]))),
    doubts.length && el("p.scope", doubts.join(" "), " ", offer("For a page of the selection alone:", pageCommand())));
}

/** As the summary has it: the kernel nearly always has types, which must not flatter the programs. */
function typedFigure() {
  const all = having(selection.rows, what => touchesData(what) && !isPushOrPop(what)), own = having(all, what => what.dso !== KERNEL);
  const rows = sum(own) ? own : all;
  return [percent(weightOf(rows, what => what.type), sum(rows)),
    `of ${isFaults ? "faults" : "loads and stores"}${sum(rows) < sum(all) ? " in user space" : ""}`];
}

function keyFigures() {
  const tile = (id, title, figure, ...note) => el("div.tile", { id }, el("div.soft", title), el("b", figure), el("div.soft", note));
  const heaviest = dataRows(GROUPINGS[1]).find(row => row.name !== OTHER), huge = hugeShare(selection.rows);
  return el("div.tiles",
    heaviest && tile("heaviest", "Heaviest data", percent(heaviest.weight, selection.weight), code(brief(heaviest.name)), ` in ${heaviest.service}`),
    tile("huge", "On huge pages", ratioText(huge),
      huge === null ? "not measured" : `of the ${unitName} on the programs' own memory`),
    tile("typed", "Typed", ...typedFigure()),
    tile("samples", "Samples", count(selection.samples),
      `in ${duration(sum(selection.steps, "sampled_ns"))}; ${count(sum(selection.steps, "lost"))} lost${selection.conditions.length ? " of all processes" : ""}`));
}

/** The weight for each nanosecond that its host was sampled in these steps. */
const rateOf = (rows, inSteps) => groupBy(rows, row => row.who.host).reduce((rate, host) =>
  rate + host.weight / (sum(inSteps.filter(step => step.host === host.key), "sampled_ns") || Infinity), 0);
const coresText = cores => cores > 0 && cores < 0.005 ? "<0.01" : cores.toFixed(2);

/** What `advise` finds of a service, on the hosts where the selection has it. */
function findingsOf(service) {
  const hosts = new Set(service.rows.map(row => row.who.host));
  return data.memory.services.filter(found => found.service === service.key && (!found.host || hosts.has(found.host)));
}

function verdictsOf(service) {
  return findingsOf(service).map(found => {
    const acts = ["promote", "demote"].includes(found.verdict);
    const text = `${spaced(found.verdict)}${onHost(found)}${acts && found.gain_percent?.[1] > 0 ? `: may save ${found.gain_percent.join("–")}%` : ""}`;
    return [acts ? button("button.link", `verdict ${found.service} ${found.host}`, () => showAdviceOf(found), text) : soft(text), " "];
  });
}

const shareColumns = () => [
  { title: "Share", number: true, show: group => el("b", percent(group.weight, selection.weight)) },
  isTime && { title: "Cores", number: true, show: group => coresText(rateOf(group.rows, selection.steps)) },
  { title: "Samples", number: true, show: group => count(sum(group.rows, "samples")) },
  { title: "On huge pages", number: true, show: group => ratioText(hugeShare(group.rows)) },
];

function heaviestSubject(rows) {
  const top = firstNamed(groupBy(having(rows, hasRow), row => subjectOf(row.what, row.what.data)));
  return top && [code(brief(top.key)), " ", soft(percent(top.weight, selection.weight))];
}

const processesOf = service => groupBy(sampled(selection.byProcess).filter(row => serviceOf(row) === service.key), ({ who }) => who.process ??= `${who.host} ${who.pid} ${who.comm}`);

function processTable(service) {
  const [shown, more] = some(`all processes ${service.key}`, processesOf(service), FIRST_PROCESSES);
  const name = ({ who }) => [who.pid === null ? soft("lighter") : narrower("pid", who.pid, who.process), " ", who.comm ?? "unknown", onHost(who)];
  return [table([{ title: "Process", wide: true, show: process => name(process.rows[0]) }, ...shareColumns(),
    { title: "Heaviest data", show: process => heaviestSubject(process.rows) }], shown), more];
}

function serviceSection() {
  const [shown, more] = some("all services", groupBy(sampled(selection.rows), serviceOf), FIRST_SERVICES);
  const processes = service => {
    const all = processesOf(service);
    return opener(`processes ${service.key}`, false, count(all.length) + (all.some(process => process.rows[0].who.pid === null) ? "+" : ""));
  };
  const isWhole = !selection.hasPeriod && !selection.splitsProcesses && selection.conditions.every(({ key }) => ["service", "host"].includes(key));
  return section("services", `Services, by share of ${unitName}`, null, table([
    { title: "Service", wide: true, show: service => [swatch(serviceColour(service.key)), narrower("service", service.rows[0].who.service, "services")] },
    ...shareColumns(),
    { title: "Processes", number: true, show: processes },
    { title: "Heaviest data", show: service => heaviestSubject(service.rows) },
    { title: "Verdict", show: verdictsOf },
  ], shown, (service, colspan) => isOpen(`processes ${service.key}`) && el("tr", el("td.detail", { colspan }, processTable(service)))),
  more, wholeNote(!isWhole, "Each verdict is of the whole service"));
}

function shareList(rows, nameOf, whole) {
  return groupBy(rows, row => nameOf(row.what)).filter(group => group.key && group.weight).slice(0, 7)
    .filter((group, index) => !index || group.weight >= whole / 200)
    .map(group => `${spaced(group.key)} ${percent(group.weight, whole)}`).join(", ");
}

function pageSection() {
  const { rows, weight } = selection, idle = having(rows, hasNoAccess);
  const parts = [...pageParts(having(rows, what => !hasNoAccess(what))), { label: "no access", colour: "none", weight: sum(idle), rows: idle }];
  const hasCode = !selection.lacks.has("code_page_size"), ofCode = hasCode ? pageParts(rows, "code_page_size") : [];
  const lines = [...parts, ...ofCode.filter(part => !parts.some(({ label }) => label === part.label)).map(part => ({ ...part, weight: 0, rows: [] }))]
    .map(part => ({ ...part, code: ofCode.find(({ label }) => label === part.label)?.weight })).filter(line => line.weight || line.code);
  const share = part => part ? percent(part, weight) : "–";
  const note = line => shareList(line.rows, what => line.label === "unknown" ? what.page_miss
    : line.key && (what.mapping === KERNEL ? "the kernel's own memory" : ({ mthp: "mTHP", thp: "THP", hugetlb: "hugetlb" })[what.backing]), weight);
  const accesses = rows.filter(row => !data.pmu || !row.samples).map(row => ({ what: row.what, weight: row.accesses }));
  const levels = shareList(accesses, what => what.level && `${what.remote ? "remote " : ""}${what.level}${what.hit === false ? " miss" : ""}`, sum(accesses));
  const work = shareList(rows, what => what.kernel_work, weight);
  return section("pages", `Page sizes, by share of ${unitName}`, data.host && data.thp_enabled && soft(`THP mode is ${data.thp_enabled}`),
    stack(parts, weight),
    table([
      { title: "Page size", wide: true, show: line => [swatch(line.colour), line.key ? narrower("page_size", line.label, "pages") : line.label] },
      { title: "By its data's page", number: true, show: line => share(line.weight) },
      { title: "Of which", show: note },
      hasCode && { title: "By its code's page", number: true, show: line => share(line.code) },
    ], lines),
    levels && el("p", `${data.pmu ? "Accesses were served" : "Served"} from: ${levels}.`),
    work && el("p", `The kernel's work on memory: ${percent(weightOf(rows, what => what.kernel_work), weight)} (${work}).`));
}

function noteSection() {
  const [only, ...more] = selection.conditions;
  const own = only?.key === "service" && !only.negated && !more.length && data.notes.services.find(notes => notes.service === only.text);
  const lines = (own || data.notes).lines.join("\n").replaceAll("\n  ", " ").split("\n").filter(line => line);
  return lines.length && section("notes", "Notes on these figures", null,
    wholeNote(own ? selection.hasPeriod : selection.isNarrowed, `These are of ${own ? `all of ${own.service}` : "the whole report"}`),
    el("ul", lines.map(line => el("li", prose(line)))));
}

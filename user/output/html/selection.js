// What the page is narrowed to, the controls for that, and its place in the URL's fragment.

/** `conditions` are settled, and `typed` is still in the box. `first` and `last` are steps. */
const wanted = { conditions: [], typed: "", first: 0, last: steps.length - 1 };
/** Of `wanted`. Every section draws from this. */
let selection;

/** For each projection, its facts that pass, and whether it has lost names that the conditions ask for. */
function matches(conditions) {
  const tests = conditions.map(testOf);
  const all = projections.map(projection => {
    const found = tests.map(() => 0);
    const passed = projection.facts.filter(fact => tests.reduce((passes, test, at) => {
      const matched = test(fact);
      if (matched) found[at] += fact.samples;
      return passes && matched !== Boolean(conditions[at].negated);
    }, true));
    const isLacking = conditions.some(({ key }) => projection.lacks.has(key) || key && !keyValues.has(key));
    return { ...projection, facts: isLacking ? [] : passed, found: isLacking ? found.fill(-1) : found };
  });
  // Folding only takes from a name, so the projection that has most of it is right.
  const score = ({ found }) => found.reduce((total, samples, at) => total + (samples + 1) / (1 + Math.max(0, ...all.map(other => other.found[at]))), 0);
  const best = Math.max(...all.map(score));
  return all.map(match => ({ ...match, shortfall: best - score(match) }));
}

function select() {
  const { first, last, typed } = wanted, hasPeriod = first > 0 || last < steps.length - 1;
  const conditions = [...wanted.conditions, ...typed ? readings(typed).slice(0, 1) : []], all = matches(conditions);
  const bestOf = some => some.reduce((best, match) => match.shortfall < best.shortfall ? match : best);
  const timed = bestOf(all.filter(match => match.hasTime)), source = hasPeriod ? timed : bestOf(all);
  const inPeriod = step => !step || step.index >= first && step.index <= last;
  const rowsIn = match => hasPeriod ? match.facts.filter(fact => inPeriod(fact.who.step)) : match.facts;
  const rows = rowsIn(source), hasPids = all.at(-1).shortfall <= source.shortfall;
  selection = {
    conditions, rows, hasPeriod, inPeriod, source: all.indexOf(source), lacks: source.lacks, found: source.found, foundInFirst: all[0].found,
    anyTime: timed.facts, trendFallsShort: timed.shortfall > 0.02, byProcess: hasPids ? rowsIn(all.at(-1)) : rows,
    weight: sum(rows), samples: sum(rows, "samples"), steps: hostSteps.filter(inPeriod),
    isNarrowed: hasPeriod || conditions.length > 0,
    // Some samples of a process are in it, and others are not.
    splitsProcesses: [...data.command_line.where, ...conditions].some(condition => !KEYS[condition.key]?.is_who),
  };
}

/** A time for --since that takes this step and not the one before: its start, where that will do. */
function boundBefore(index) {
  const { start, firstMiddle } = steps[index], round = Math.round(start / 1000) * 1000;
  return round > steps[index - 1].lastMiddle && round <= firstMiddle ? round : firstMiddle;
}

const periodBounds = () => ({
  since: wanted.first > 0 && boundBefore(wanted.first),
  until: wanted.last < steps.length - 1 && boundBefore(wanted.last + 1),
});

/** The steps that --since and --until would take; all of them if that is none. */
function stepsBetween(since, until) {
  const inside = steps.filter(step => !(step.lastMiddle < since) && !(step.firstMiddle >= until));
  return { first: (inside[0] ?? steps[0]).index, last: (inside.at(-1) ?? steps.at(-1)).index };
}

function readFragment() {
  const parts = new URLSearchParams(location.hash.slice(1));
  Object.assign(wanted, stepsBetween(Date.parse(parts.get("since")), Date.parse(parts.get("until"))), {
    conditions: [...parts.getAll("where").map(text => readings(text)[0]), ...parts.getAll("search").map(text => ({ text }))],
    typed: parts.get("typed") ?? "",
  });
  filterBox.value = wanted.typed;
}

function fragment() {
  const parts = [
    ...wanted.conditions.map(condition => [condition.key ? "where" : "search", conditionText(condition)]),
    ["typed", wanted.typed], ...Object.entries(periodBounds()).map(([name, time]) => [name, time && iso(time)])];
  return "#" + parts.filter(([, value]) => value).map(([name, value]) =>
    `${name}=${encodeURIComponent(value).replace(/%3A|%3D/g, decodeURIComponent)}`).join("&");
}

/** Back undoes it, unless it is one of many small changes. */
function narrow(changes, isSmall = false) {
  clearTimeout(typing);
  Object.assign(wanted, { typed: filterBox.value.trim() }, changes);
  if (wanted.typed !== filterBox.value.trim()) filterBox.value = wanted.typed;
  history[isSmall ? "replaceState" : "pushState"](null, "", fragment());
  select();
  draw();
}

const withCondition = condition =>
  [...wanted.conditions.filter(other => conditionText(other) !== conditionText(condition)), condition];
const settle = condition => narrow({ conditions: withCondition(condition), typed: "" });

/** A name that narrows the page to itself. */
function narrower(key, value, place, label = String(value)) {
  if (value === null || value === OTHER) return soft(value ?? "unknown");
  const node = button("button.link", `${place} ${key} ${value}`, () => narrow({ conditions: withCondition({ key, text: String(value) }) }), label);
  node.title = `Only ${key}=${value}`;
  return node;
}

// The longer a page takes to draw, the longer it waits for the next key.
const FACTS_A_MS = 200;
let typing;

const filterBox = el("input", {
  id: "filter", type: "search", autocomplete: "off", spellcheck: "false", "aria-label": "Filter",
  placeholder: "Service, pid, type.field, function, file:line, or KEY=VALUE",
  oninput: () => {
    clearTimeout(typing);
    typing = setTimeout(() => narrow({ typed: filterBox.value.trim() }, true), facts.length / FACTS_A_MS);
  },
  onkeydown: onKeys({ Enter: () => filterBox.value.trim() && settle(readings(filterBox.value.trim())[0]) }),
});

const describe = condition => condition.key ? conditionText(condition) : `names with “${condition.text}”`;

function chips() {
  const chip = (text, remove) => {
    const node = button("button.chip", `chip ${text}`, () => { remove(); filterBox.focus({ preventScroll: true }); }, text, " ✕");
    node.setAttribute("aria-label", `Remove ${text}`);
    return node;
  };
  const [reading, ...others] = wanted.typed ? readings(wanted.typed) : [];
  return [
    wanted.conditions.map(condition => chip(describe(condition),
      () => narrow({ conditions: wanted.conditions.filter(other => other !== condition) }))),
    reading && chip(describe(reading), () => narrow({ typed: "" })),
    selection.hasPeriod && chip(span(steps[wanted.first].start, steps[wanted.last].end), () => narrow({ first: 0, last: steps.length - 1 })),
    others.length && soft("or"),
    others.slice(0, 4).map(other => button("button.link", "reading", () => { settle(other); filterBox.focus(); }, describe(other))),
  ];
}

/** Why the page's figures may fall short of the command line's, or have less detail. */
function selectionDoubts() {
  const period = projections[selection.source].facts.filter(fact => selection.inPeriod(fact.who.step));
  const isFolded = (fact, key) => key === "pid" ? fact.who.pid === null : (fact.who[key] ?? fact.what[key]) === OTHER;
  const trueSamples = (key, text, at) => {
    const counted = dimensions.find(([value]) => value && key in value && "all_samples" in value);
    return counted ? sum(counted.filter(value => valueMatches(key, value[key], text)), "all_samples")
      : !facts.some(fact => isFolded(fact, key)) && selection.foundInFirst[at];
  };
  return [
    ...selection.conditions.map(({ key, text }, at) => {
      if (key && !keyValues.has(key)) return `This page does not hold the key ${key}.`;
      if (isStray({ key, text })) return `No sample has ${key}=${text}.`;
      if (selection.lacks.has(key)) return `To stay small, this page does not hold ${key} together with the rest of the selection.`;
      if (key && selection.found[at] > 0 && selection.found[at] === trueSamples(key, text, at)) return null;
      const folded = period.filter(fact => (key ? [key] : NAMED_KEYS).some(name => isFolded(fact, name === "offset" ? "data" : name)));
      return folded.length && `To keep this page small, the lightest ${key ? `values of ${key}` : "names"}, with ` +
        `${percent(sum(folded), sum(period))} of the period, count as ${OTHER}.`;
    }),
    // PEBS's stores, or the samples of a PMU beside the timer.
    selection.rows.length && !selection.weight && "These samples are counted at another rate than the rest, so this page has no shares for them.",
    selection.source && selection.samples &&
      `For such a selection, a page of this many samples has no ${selection.lacks.has("symbol") ? "functions" : "stacks or source lines"}, and fewer names.`,
  ].filter(doubt => doubt);
}

/** For a part that the page cannot work out anew: says what it is of, where that is not the selection. */
const wholeNote = (differs, lead, ...more) => differs && el("p.scope",
  `${lead}${data.undated ? "" : `, ${span(steps[0].start, steps.at(-1).end)}`}, not of the selection. `, more);

/** The selected facts of a process that advice or a cache line names. */
function factsOf({ pid, pids, host, service }) {
  const byPid = selection.byPid ??= new Map(groupBy(sampled(selection.byProcess), row => row.who.pid).map(group => [group.key, group.rows]));
  return [...new Set([pid, ...pids, null])].flatMap(each => byPid.get(each) ?? []).filter(({ who }) =>
    (!host || who.host === host) && (who.pid !== null || !service || [service, OTHER].includes(who.service)));
}

// The facts of user/output/fact_table.h. A fact is {who, what, samples, weight, ...}, and its halves have the values of keys.

const OTHER = "(other)", KERNEL = "[kernel]";
const dimensions = data.facts.dimensions.map(rowsOf), hostSteps = rowsOf(data.facts.steps);

/** In order of time, each with those of all hosts. */
const steps = groupBy(hostSteps, step => step.time).sort((a, b) => a.key - b.key).map(({ rows }, index) => {
  const bound = (pick, member) => rows.reduce((time, row) => pick(time, row[member]), rows[0][member]);
  for (const row of rows) row.index = index;
  return {
    index, hosts: rows, start: bound(Math.min, "start"), end: bound(Math.max, "end"),
    firstMiddle: bound(Math.min, "first_middle"), lastMiddle: bound(Math.max, "last_middle"),
  };
});

/** Nodes of the tree of calls, from 1. */
const calls = [null];
for (let at = 0, { names, nodes } = data.facts.calls; at < nodes.length; at += 2)
  calls.push({ parent: calls[nodes[at]], name: names[nodes[at + 1] - 1] });

function records(text, width, make) {
  const numbers = JSON.parse(`[${text}]`);
  return Array.from({ length: numbers.length / width }, (_, index) => make(numbers.slice(index * width, (index + 1) * width)));
}

const WHO_DIMENSIONS = 3;
/** Where a projection lacks a dimension, its keys have no value. */
const valuesOf = (first, ids) => ids.map((id, at) => dimensions[first + at][id - 1] ??
  Object.fromEntries(data.facts.dimensions[first + at].columns.map(key => [key, key === "symbol" ? OTHER : null])));

/** From the most detailed. Each has every sample; the first has time only if it is alone. */
const projections = data.facts.projections.map((stored, index, all) => {
  const hasTime = index > 0 || all.length === 1;
  const whos = records(stored.who, 1 + WHO_DIMENSIONS, ([step, ...ids]) => Object.assign(
    hasTime ? { step: hostSteps[step - 1], host: hostSteps[step - 1].host } : { host: data.facts.hosts[step - 1] ?? null }, ...valuesOf(0, ids)));
  const lacks = new Set();
  const whats = records(stored.what, dimensions.length - WHO_DIMENSIONS + 1, ids => {
    const call = calls[ids.pop()];
    ids.forEach((id, at) => id || data.facts.dimensions[WHO_DIMENSIONS + at].columns.forEach(key => lacks.add(key)));
    return Object.assign({ call }, ...valuesOf(WHO_DIMENSIONS, ids));
  });
  const facts = records(stored.rows, data.facts.has_hardware ? 7 : 4, ([who, what, samples, extra, accesses, cycles = 0, timed = 0]) => {
    const weight = samples * data.facts.period + extra;
    return { who: whos[who - 1], what: whats[what - 1], samples, weight, accesses: accesses ?? weight, cycles, timed };
  });
  return { hasTime, lacks, facts };
});
const { facts } = projections[0];

// These four follow user/analysis/hot_data.c and user/output/summary_pages.c.
const touchesData = what => what.op !== "none" || what.page_size || what.type_miss === "branch-target";
const isPushOrPop = what => what.type_miss === "stack-operation";
const hasNoAccess = what => !what.page_size && (what.page_miss ? what.page_miss === "no-access" : what.op === "none");
const isHuge = bytes => bytes > 65536;

const having = (rows, test) => rows.filter(row => test(row.what));
const weightOf = (rows, test) => rows.reduce((total, row) => test(row.what) ? total + row.weight : total, 0);
const sampled = rows => rows.filter(row => row.samples);
const serviceOf = row => row.who.service ?? "unknown";
const functionOf = what => what.symbol ?? what.dso ?? "unknown";
/** The heaviest of some groups that has a name. */
const firstNamed = groups => groups.find(group => group.key !== OTHER) ?? groups[0];
const hasRow = what => touchesData(what) && (isFaults || !isPushOrPop(what));

/** What an access touched, as closely as is known: by `name` where it has a type. */
const subjectOf = (what, name) => what.type ? name : what.variable ?? what.mapping ?? `(${spaced(what.type_miss ?? "no-type")})`;

const lastPart = path => path.slice(path.lastIndexOf("/") + 1);
/** A mapped file as the summary names it. Its row opens to the whole path. */
const brief = name => name.startsWith("/") ? `${lastPart(name)} file` : name;

/** The kernel's own memory is mostly on huge pages, which would flatter the programs. */
function hugeShare(rows) {
  const own = having(rows, what => what.page_size && what.mapping !== KERNEL);
  return sum(own) ? weightOf(own, what => isHuge(what.page_size)) / sum(own) : null;
}

const ratioText = ratio => ratio === null ? "–" : percent(ratio, 1);
const pageColour = bytes => !bytes ? "unknown" : !isHuge(bytes) ? "base" : bytes < 2 ** 29 ? "huge" : "giant";

/** Parts, {label, colour, weight, rows}, by page size: small to large, then unknown. */
const pageParts = (rows, key = "page_size") => groupBy(rows, row => row.what[key])
  .sort((a, b) => (a.key ?? Infinity) - (b.key ?? Infinity))
  .map(group => ({ ...group, label: group.key ? size(group.key) : "unknown", colour: pageColour(group.key) }));

/** A bar, as long as these rows are of `longest`, and its figures. */
function pageCell(rows, longest = sum(rows)) {
  const parts = pageParts(rows).filter(part => part.weight);
  return parts.length && el("div.pages", stack(parts, longest), soft(captions(parts.filter(part => part.weight >= sum(parts) / 200), sum(parts))));
}

// Huge-page advice.

const FIRST_ADVICE = 4, FIRST_RANGES = 4;

const onHost = owner => data.host || !owner.host ? "" : ` on ${owner.host}`;
const processName = owner => `${owner.comm ?? "unknown"} (pid ${owner.pid}${owner.pooled ? " and siblings" : ""}${onHost(owner)})`;

const heated = data.memory.processes.map(process => ({
  ...process,
  mappings: process.mappings.map(mapping => ({ ...mapping, from: BigInt(mapping.start), to: BigInt(mapping.end), heat: rowsOf(mapping.heat) })),
}));
const allAdvice = data.memory.advice.map((advice, index) => {
  const process = heated.find(({ id }) => id === advice.process);
  const ranges = advice.ranges.map(([start, end], at) => {
    const from = BigInt(start), to = BigInt(end);
    return { id: `range ${index} ${at}`, start, end, from, to, action: advice.action, mapping: process.mappings.find(mapping => mapping.from < to && from < mapping.to) };
  });
  return { ...advice, index, process, ranges };
});

/** Whether the selection has samples in a mapping of that name. Of code, and of unknown mappings, it cannot tell. */
const isSelectedMapping = (rows, mapping) => !selection.splitsProcesses || !mapping || mapping.target === "code" ||
  rows.some(({ what }) => [mapping.name, OTHER, null].includes(what.mapping));

function selectedAdvice() {
  return selection.advice ??= allAdvice.filter(advice => {
    const rows = factsOf(advice);
    return rows.length && advice.ranges.some(range => isSelectedMapping(rows, range.mapping));
  });
}

/** What the page or a long merge has dropped, if anything. */
function droppedNote(part, more, things, command) {
  const { dropped } = part;
  return (dropped || more) && el("p.soft",
    more && `This page leaves out ${count(more)} lighter ${things}. `,
    dropped && `Left out to save memory: lighter ones, with ${count(dropped.samples)} of ${count(dropped.of_samples)} samples. `,
    dropped?.partial.length && `Kept without their first samples: ${count(dropped.partial.length)}. `,
    offer("For those of the selection:", commandFor([command], { onlyWho: true })));
}

const addedMemory = bytes => bytes === null ? "an unknown amount of" : bytes ? size(bytes) : "no";

/** Hot memory that the advice passes over. */
const leftAlone = process => Object.entries({
  copy_on_write: "is shared copy-on-write, which promoting would copy",
  sparse: "is sparse, where huge pages would add much memory",
  small_mappings: "lies in mappings too small for a huge page",
}).map(([cause, why]) => process.left_alone_bytes[cause] &&
  el("p.soft", `Left alone in ${processName(process)}: ${size(process.left_alone_bytes[cause])} that ${why}.`));

function goTo(focus) {
  const node = focusable(focus);
  node?.scrollIntoView({ block: node.tagName === "SECTION" ? "start" : "center" });
  node?.focus({ preventScroll: true });
}

function showAdviceOf({ service, host }) {
  const advice = selectedAdvice().find(other => other.service === service && other.host === host);
  if (advice) setView({ open: view.open.set("all advice", true).set(`how ${advice.index}`, true) });
  goTo(advice ? `how ${advice.index}` : "advice");
}

function showRange(advice, range) {
  setView({ range, open: view.open.set(`heat ${advice.process.id}`, true) });
  goTo(range.id);
}

const rangeText = range => `${range.start}–${range.end}`;

function rangeLinks(advice) {
  const key = `ranges ${advice.index}`, rest = advice.ranges.length - FIRST_RANGES;
  const link = range => [range.mapping ? button("button.link.range", `to ${range.id}`, () => showRange(advice, range), code(rangeText(range))) : code(rangeText(range)),
    soft(` ${size(Number(range.to - range.from))}`)];
  return el("div.legend", "On the heat map:", (isOpen(key) ? advice.ranges : advice.ranges.slice(0, FIRST_RANGES)).map(range => el("span", link(range))),
    rest > 0 && opener(key, false, `${count(rest)} more`));
}

function adviceItem(advice, place) {
  const [low, high] = advice.gain_percent, promote = advice.action === "promote", key = `how ${advice.index}`;
  const saving = `may save ${low}–${high}% of ${advice.pids.length > 1 || advice.process.pooled ? "the CPU time of all that use it" : "its CPU time"}`;
  const effect = promote ? `${saving}, and adds ${addedMemory(advice.added_bytes)} memory`
    : high > 0 ? saving
    : advice.reclaimable_bytes ? `may give back up to ${size(advice.reclaimable_bytes)}` : "hardly used";
  return el("div.item",
    el("h3", badge(`${promote ? "▲" : "▼"} ${advice.action}`), `${size(advice.bytes)} of ${advice.object ?? advice.target} in ${processName(advice.process)}: ${effect}`),
    el("p", prose(sentence(advice.reason)), advice.types.length && [" Mostly ", code(advice.types.join(", ")), "."]),
    rangeLinks(advice),
    opener(key, !place, "How", advice.switch && soft(`: ${advice.switch}`)),
    isOpen(key, !place) && el("ul",
      advice.steps.map(step => el("li", instructions(step))),
      advice.warnings.map(warning => el("li", el("b", "Take care: "), prose(sentence(warning))))));
}

const processScope = (lead, command) => wholeNote(selection.hasPeriod || selection.splitsProcesses,
  `Only what concerns the selection is listed. ${lead} of all the samples of each process`,
  selection.hasPeriod && offer("For this period alone:", commandFor([command], { onlyWho: true })));

function adviceSection() {
  const advice = selectedAdvice(), [shown, more] = some("all advice", advice, FIRST_ADVICE);
  const findings = groupBy(sampled(selection.rows), serviceOf).flatMap(findingsOf);
  const [reasons, moreReasons] = some("all reasons", findings.filter(found => found.reason), 3);
  return section("advice", "Advice", null, processScope("Its figures are", "advise"), shown.map(adviceItem), more,
    reasons.map(service => el("p", `No huge pages for ${service.service}${onHost(service)}: `, prose(service.reason), ".")), moreReasons,
    !advice.length && !reasons.length && el("p.soft", selection.isNarrowed ? "There is none for the selection." : "There is none: too few samples, or none in the memory of a process."),
    heated.filter(process => Object.values(process.left_alone_bytes).some(bytes => bytes) && factsOf(process).length).map(leftAlone),
    advice.length && data.memory.basis.length && el("div.soft.item", instructions(data.memory.basis)),
    droppedNote(data.memory, data.memory.more_advice, "pieces of advice", "advise"));
}

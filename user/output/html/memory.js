
// Huge-page advice, the address heat map, and contended cache lines.

const SHOWN_ADVICE = 6, SHOWN_RANGES = 8;

const onHost = owner => data.host || !owner.host ? "" : ` on ${owner.host}`;
const processName = owner => `${owner.comm ?? "unknown"} (pid ${owner.pid}${onHost(owner)})`;
const sentence = text => text[0].toUpperCase() + text.slice(1) + (text.endsWith(".") ? "" : ".");

/** What a long merge has dropped, if anything. */
const droppedNote = (part, things, command) => part.dropped && el("p.soft",
  `Left out to save memory: lighter ${things}, with ${count(part.dropped.samples)} of ${count(part.dropped.of_samples)} samples.`,
  part.dropped.partial.length && ` Kept without their first samples: ${count(part.dropped.partial.length)}; see pgbpf ${command}.`);

const addedMemory = bytes => bytes === null ? "an unknown amount of" : bytes ? size(bytes) : "no";

/** Hot memory that the advice passes over. */
const leftAlone = process => Object.entries({
  copy_on_write: "is shared copy-on-write, which promoting would copy",
  sparse: "is sparse, where huge pages would add much memory",
  small_mappings: "lies in mappings too small for a huge page",
}).map(([cause, why]) => process.left_alone_bytes[cause] &&
  el("p.soft", `Left alone in ${processName(process)}: ${size(process.left_alone_bytes[cause])} that ${why}.`));

function adviceItem(advice) {
  const [low, high] = advice.gain_percent, promote = advice.action === "promote";
  const saving = `may save ${low}–${high}% of ${advice.pids.length > 1 ? `the CPU time of its ${advice.pids.length} processes` : "its CPU time"}`;
  const effect = promote ? `${saving}, and adds ${addedMemory(advice.added_bytes)} memory`
    : high > 0 ? saving
    : advice.reclaimable_bytes ? `may give back up to ${size(advice.reclaimable_bytes)}` : "hardly used";
  const hidden = advice.ranges.length - SHOWN_RANGES;
  return el("div.item",
    el("h3", badge(advice.action, promote ? "huge" : "base"), `${size(advice.bytes)} of ${advice.target} in ${processName(advice)}: ${effect}`),
    el("p", sentence(advice.reason), advice.types.length && [" Mostly ", el("code.name", advice.types.join(", ")), "."]),
    el("details", el("summary", "How"), el("ul",
      advice.how.map(step => el("li", sentence(step))),
      advice.warnings.map(warning => el("li", el("b", "Take care: "), sentence(warning))),
      el("li", "Ranges: ", code(advice.ranges.slice(0, SHOWN_RANGES).map(range => range.join("–")).join(", ")),
        hidden > 0 && ` and ${hidden} more`))));
}

function adviceSection() {
  const { advice, services, processes } = data.memory;
  const reasons = advice.length ? [] : services.filter(service => service.reason).slice(0, 3);
  return (advice.length || reasons.length) && section("advice", "Advice",
    advice.length > SHOWN_ADVICE && soft(`pgbpf advise lists all ${advice.length}`),
    advice.slice(0, SHOWN_ADVICE).map(adviceItem),
    reasons.map(service => el("p", `No huge pages for ${service.service ?? "unknown"}${onHost(service)}: ${service.reason}.`)),
    processes.map(leftAlone),
    droppedNote(data.memory, "processes", "advise"));
}

function cellPages(cell) {
  const measured = cell.resident_bytes !== null;
  const [huge, all] = measured ? [cell.huge_bytes, cell.resident_bytes] : [cell.huge_samples, cell.samples];
  return all ? `linear-gradient(to right, var(--huge) ${100 * huge / all}%, var(--base) 0)` : "var(--track)";
}

function mappingStrips(process, mapping) {
  const hottest = Math.max(1, ...mapping.heat.map(cell => cell.samples));
  const ranges = data.memory.advice.filter(advice => advice.pid === process.pid && advice.host === process.host)
    .flatMap(advice => advice.ranges.map(([start, end]) => ({ start: BigInt(start), end: BigInt(end), action: advice.action })));
  const adviceAt = cell => ranges.find(range => range.start < BigInt(cell.start) + BigInt(cell.bytes) && BigInt(cell.start) < range.end)?.action;
  const title = cell => [`${size(cell.bytes)} at ${cell.start}`, plural(cell.samples, "sample"),
    cell.resident_bytes !== null && `${size(cell.resident_bytes)} resident, ${size(cell.huge_bytes)} huge`, adviceAt(cell)]
    .filter(fact => fact).join(", ");
  const strip = (label, selector, paint) => [soft(label),
    el(selector, mapping.heat.map(cell => el("span", { title: title(cell), style: { background: paint(cell) } })))];
  return el("div.mapping",
    el("div.spread", el("span", code(mapping.name ?? "unknown"),
      soft(` ${size(Number(BigInt(mapping.end) - BigInt(mapping.start)))} of ${mapping.target} at ${mapping.start}`)),
    mapping.resident_bytes !== null && soft(`${size(mapping.resident_bytes)} resident, ${size(mapping.huge_bytes)} huge`)),
    el("div.labelled",
      strip("heat", "div.strip.heat", cell => heatColour(cell.samples ? 0.12 + 0.88 * cell.samples / hottest : 0)),
      strip("pages", "div.strip", cellPages),
      mapping.heat.some(adviceAt) && strip("advice", "div.strip", cell => ({ promote: "var(--s0)", demote: "var(--s3)" })[adviceAt(cell)])));
}

function heatSection() {
  const processes = data.memory.processes.filter(process => process.mappings.length);
  const huge = (value, what) => value !== null && `${rounded(value)}% of ${what}`;
  const shares = process => [huge(process.huge_access_percent, "accesses"), huge(process.huge_memory_percent, "memory")].filter(share => share);
  return section("heat", "Heat by address",
    processes.length && legend([{ label: "samples", colour: "heat" }, { label: "base pages", colour: "base" },
      { label: "huge pages", colour: "huge" }, { label: "promote", colour: "s0" }, { label: "demote", colour: "s3" }]),
    processes.map(process => el("div.item",
      el("div.spread", el("h3", processName(process)), shares(process).length && soft("On huge pages: " + shares(process).join(", "))),
      process.mappings.map(mapping => mappingStrips(process, mapping)))),
    !processes.length && soft("No mapping is large and busy enough to draw."));
}

function sharedLine(line) {
  const fieldName = field => field.name ?? "(no type)";
  const fieldLine = field => el("tr", el("td.number", String(field.line_offset)), el("td.cut", el("code.name", fieldName(field))),
    el("td.number", count(field.loads)), el("td.number", field.stores === null ? "not measured" : count(field.stores)),
    el("td.number", count(field.threads.length) + (field.more_threads ? "+" : "")),
    el("td.cut", field.code.length ? [code(placeName(field.code[0])), " ", soft(field.code[0].own_srcline ?? field.code[0].srcline)]
      : soft("written by another CPU")));
  return el("div.item",
    el("h3", badge(spaced(line.sharing ?? "contended"), line.sharing === "false-sharing" ? "heat" : "base"),
      `${rounded(line.percent)}% on line ${line.address} of ${processName(line)}`),
    el("div.scroll", el("table", headings("#Offset", "Field", "#Loads", "#Stores", "#Threads", "Hottest in"), line.fields.map(fieldLine))),
    line.fix && el("p.hint", line.fix));
}

function sharingSection() {
  const { lines, measured, evidence, doubts } = data.sharing;
  const evidences = {
    timer: "Evidence: CPU time on a line that other CPUs use and write",
    hitm: "Evidence: loads of a line that another cache had modified",
    peer: "Evidence: loads that another core's cache served",
  };
  return section("sharing", "Contended cache lines", measured && soft(evidences[evidence]), lines.map(sharedLine),
    !lines.length && soft(measured ? "None was found." : "This source does not measure sharing."),
    doubts.map(doubt => el("p.hint", doubt)), droppedNote(data.sharing, "lines", "c2c"));
}

// Heat, pages and advice along the addresses of each large mapping.

const FIRST_HEATED = 3;

/** Parts, {label, colour, weight}. Where the pages were not read, the samples still tell of those that they fell on. */
function cellPages(mapping, cell) {
  const part = (label, colour, weight) => ({ label, colour, weight });
  const parts = cell.resident_bytes !== null
    ? [part("huge", "huge", cell.huge_bytes), part("base", "base", cell.resident_bytes - cell.huge_bytes), part("not resident", "track", cell.bytes - cell.resident_bytes)]
    : !cell.samples ? [part("unknown", "unknown", 1)]
    : [part("huge", "huge", cell.huge_samples), part(...mapping.sizes_known ? ["base", "base"] : ["unknown", "unknown"], cell.samples - cell.huge_samples)];
  return parts.filter(({ weight }) => weight > 0);
}

function addressAxis(mapping, fraction) {
  const parts = innerWidth < 640 ? 1n : 4n, unit = 1n << 20n;
  return axis(Array.from({ length: Number(parts) + 1 }, (_, index) => {
    const exact = mapping.from + (mapping.to - mapping.from) * BigInt(index) / parts;
    const address = index && index < parts && exact / unit * unit > mapping.from ? exact / unit * unit : exact;
    return [fraction(address), `0x${address.toString(16)}`];
  }));
}

function mappingStrips(process, mapping) {
  const cells = mapping.heat, hottest = Math.max(1, ...cells.map(cell => cell.samples)), bytes = Number(mapping.to - mapping.from);
  const fraction = address => clamp(Number(address - mapping.from) / bytes, 0, 1);
  const ranges = selectedAdvice().flatMap(advice => advice.ranges).filter(range => range.mapping === mapping);
  const readout = el("p.readout", { "aria-live": "polite" });
  const tellRange = range => fill(readout, `To ${range.action}: `, code(rangeText(range)), `, ${size(Number(range.to - range.from))}.`);
  let chosen = -1;
  const tell = index => {
    const cell = cells[chosen = clamp(index, 0, cells.length - 1)];
    [...heat.children].forEach((node, at) => node.classList.toggle("chosen", at === chosen));
    fill(readout, `${size(cell.bytes)} at `, code(cell.start), `: ${plural(cell.samples, "sample")}. Pages${cell.resident_bytes === null && cell.samples ? " of those" : ""}: ${captions(cellPages(mapping, cell))}.`);
  };
  const strip = (selector, attributes, content) => el(selector, attributes, cells.map((cell, index) =>
    el("div", { style: { flexGrow: cell.bytes }, onpointerenter: () => tell(index) }, content(cell))));
  const heat = strip("div.strip.heat", {
    tabindex: 0, role: "application", "aria-label": `Heat of ${mapping.name}: arrows read each column`,
    onkeydown: onKeys({ ArrowLeft: () => tell(chosen - 1), ArrowRight: () => tell(chosen + 1), " ": () => {} }),
  }, cell => cell.samples && el("span", { style: { height: `${Math.max(4, 100 * cell.samples / hottest)}%`, background: paint("heat") } }));
  const pages = strip("div.strip", {}, cell => cellPages(mapping, cell).map(part =>
    el("span", { "data-pages": part.label, style: { flexGrow: part.weight, background: paint(part.colour) } })));
  const mark = range => el(range === view.range ? "span.chosen" : "span", {
    tabindex: -1, "data-focus": range.id, title: rangeText(range), style: placed(fraction(range.from), fraction(range.to)),
    onfocus: () => tellRange(range), onpointerenter: () => tellRange(range),
  }, range.action === "promote" ? "▲" : "▼");
  return el("div.mapping",
    el("div.spread", el("span", code(mapping.name ?? "unknown"), soft(` ${size(bytes)} of ${mapping.target}; tallest column ${plural(Math.max(...cells.map(cell => cell.samples)), "sample")}`)),
      soft(mapping.resident_bytes === null ? "residency not read; page sizes are those of its samples"
        : `${size(mapping.resident_bytes)} resident: ${size(Math.max(0, mapping.resident_bytes - mapping.huge_bytes))} on base pages, ${size(mapping.huge_bytes)} on huge`)),
    el("div.labelled", soft(isFaults ? "faults" : "heat"), heat, soft("pages"), pages,
      ranges.length && [soft("advice"), el("div.ranges", ranges.map(mark))], el("span"), addressAxis(mapping, fraction)),
    readout);
}

function heatSection() {
  const found = heated.map(process => {
    const rows = factsOf(process);
    return { process, mappings: rows.length ? process.mappings.filter(mapping => isSelectedMapping(rows, mapping)) : [] };
  }).filter(({ mappings }) => mappings.length);
  // Siblings look alike, so those with advice lead, and then the busiest of each other service.
  const advised = new Set(selectedAdvice().map(advice => advice.process)), told = new Set([...advised].map(process => process.service));
  const leading = found.filter(({ process }) => advised.has(process) || !told.has(process.service) && told.add(process.service)).slice(0, FIRST_HEATED);
  const linked = found.filter(entry => !leading.includes(entry) && isOpen(`heat ${entry.process.id}`));
  const [shown, more] = some("all heat", [...new Set([...leading, ...linked, ...found])], leading.length + linked.length);
  const shares = process => [[process.huge_access_percent, isTime ? "CPU time on data" : isFaults ? "faults" : "accesses"], [process.huge_memory_percent, "memory"]]
    .map(([value, what]) => `${value === null ? "an unknown share" : rounded(value) + "%"} of its ${what}`).join(", ");
  const key = [["samples", "heat"], ["base pages", "base"], ["huge pages", "huge"], ["unknown", "unknown"], ["not resident", "track"]];
  return section("heat", "Heat by address", found.length && legend(key.map(([label, colour]) => ({ label, colour }))),
    found.length ? processScope("Its heat is", "advise") : el("p.soft", "No mapping of the selection is large and busy enough to draw."),
    shown.map(({ process, mappings }) => el("div.item",
      el("div.spread", el("h3", processName(process)), soft(`On huge pages: ${shares(process)}`)),
      process.measured_at && el("p.soft", `Its pages were read at ${moment(process.measured_at)} UTC, before these samples.`),
      mappings.map(mapping => mappingStrips(process, mapping)))), more,
    droppedNote({}, data.memory.more_processes, "processes", "advise"));
}

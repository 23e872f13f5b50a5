// The instructions of the hottest functions.

const FIRST_FUNCTIONS = 6;

const isOf = found => what => what.symbol === found.symbol && what.dso === lastPart(found.path ?? "");
/** The facts know a binary by its name alone, so they cannot tell `builds` of one function apart. */
const annotated = data.functions.map((found, at) => {
  const builds = data.functions.filter(other => isOf(found)({ symbol: other.symbol, dso: lastPart(other.path ?? "") }));
  return { ...found, at, hasBuilds: builds.length > 1, listed: sum(builds), whole: Math.max(sum(builds), weightOf(facts, isOf(found))) };
});

function instructionRows(found) {
  const insns = rowsOf(found.instructions), hottest = Math.max(1, ...insns.map(insn => insn.weight));
  const note = (...text) => el("tr.note", el("td", { colspan: 2 }, text));
  const touched = insn => [
    (insn.type ?? insn.variable) && el("code.hot", !insn.type ? insn.variable : insn.field ? `${insn.type}${insn.field[0] === "[" ? "" : "."}${insn.field}`
      : insn.type + (insn.via ? ` via ${insn.via}` : insn.variable ? ` (${insn.variable})` : "")),
    " ", soft([insn.page_size && size(insn.page_size), insn.locality].filter(fact => fact).join(", "))];
  return insns.map((insn, at) => {
    const before = insns[at - 1], follows = before?.index === insn.index - 1;
    return [
      before && !follows && insn.text && note("⋯"),
      insn.line && !((follows || !insn.text) && before?.line === insn.line && before.file === insn.file) &&
        note(`${lastPart(insn.file ?? "")}:${insn.line} `, insn.source && el("code.source", insn.source.replaceAll("\\x09", " ").trim())),
      insn.before && el("tr.note", el("td.number", percent(insn.before.weight, found.weight)), el("td", "on the way here")),
      el("tr", el("td.number", { style: { background: insn.weight ? heatPaint(0.1 + 0.5 * insn.weight / hottest) : "" } }, insn.weight && percent(insn.weight, found.weight)),
        el("td", el("div.insn", el("span", soft(code(`+0x${insn.symbol_offset.toString(16)} `)), code(insn.text)), insn.weight && el("span", touched(insn))))),
    ];
  });
}

function annotatedFunction(found, atFirst) {
  const key = `function ${found.at}`, stale = found.files.filter(file => file.newer).map(file => lastPart(file.file));
  return el("div.item",
    el("div.spread", opener(key, atFirst, code(found.symbol), soft(` in ${lastPart(found.path ?? "unknown")}`)), el("b", found.hasBuilds && selection.isNarrowed && "at most ", percent(found.selected, selection.weight))),
    isOpen(key, atFirst) && [
      wholeNote(selection.isNarrowed && found.selected < found.whole, "Its instructions' shares are of all its samples"),
      found.listed < 0.99 * found.whole && el("p.scope", `To stay small, this page has the instructions of only ${percent(found.listed, found.whole)} of the function. Their shares leave out the rest.`),
      found.problem && el("p.soft", prose(found.problem), ". Only the sampled places are listed."),
      stale.length && el("p.scope", `Newer than the binary, so lines may not match: ${stale.join(", ")}.`),
      el("table.code", instructionRows(found)),
      el("p.soft", "Shares are of the function, and stretches with under 1% are left out. ", offer("In full, with its source:", commandFor(["annotate", found.symbol]))),
    ]);
}

function codeSection() {
  const bySymbol = new Map(groupBy(selection.rows, row => row.what.symbol).map(group => [group.key, group.rows]));
  const selected = found => Math.min(found.hasBuilds ? found.weight : Infinity,
    selection.isNarrowed ? weightOf(bySymbol.get(found.symbol) ?? [], isOf(found)) : found.whole);
  const present = annotated.map(found => ({ ...found, selected: selected(found) }))
    .filter(found => found.selected).sort((a, b) => b.selected - a.selected);
  const hottest = [...bySymbol.keys()].find(symbol => symbol && symbol !== OTHER);
  const missing = hottest && !present.some(found => found.symbol === hottest) && commandFor(["annotate", hottest]);
  const [shown, more] = some("all functions", present, FIRST_FUNCTIONS);
  return (present.length || missing) && section("code", "Hottest functions", null,
    missing && el("p.soft", offer("This page lacks the code of the selection's hottest. To see it:", missing)),
    shown.map((found, index) => annotatedFunction(found, !index)), more);
}

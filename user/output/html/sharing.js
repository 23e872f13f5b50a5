// Contended cache lines.

const FIRST_LINES = 4;
const EVIDENCE = {
  timer: "Evidence: CPU time on a line that other CPUs use and write",
  hitm: "Evidence: loads of a line that another cache had modified",
  peer: "Evidence: loads that another core's cache served",
};

/** Whether the selection has samples of its processes, in code that uses it and on its data. */
function isSelectedLine(line) {
  const rows = factsOf(line), fits = (name, own) => name === own || name === OTHER;
  const uses = (what, field) => field.code.some(place => fits(what.symbol, place.symbol)) && (!field.type || !what.type || fits(what.type, field.type));
  return selection.splitsProcesses ? rows.some(({ what }) => line.fields.some(field => uses(what, field))) : rows.length;
}

function sharedLine(line) {
  return el("div.item",
    el("h3", badge(spaced(line.sharing ?? "contended")), `${percent(Math.max(line.percent, 0.01), 100)} on line ${line.address} of ${processName(line)}`),
    table([
      { title: "Field", wide: true, show: field => code(field.name ?? "(no type)") },
      { title: "Offset", number: true, show: field => String(field.line_offset) },
      { title: "Loads", number: true, show: field => count(field.loads) },
      { title: "Stores", number: true, show: field => field.stores === null ? "not measured" : count(field.stores) },
      { title: "Threads", number: true, show: field => count(field.threads.length) + (field.more_threads ? "+" : "") },
      { title: "Hottest in", show: ({ code: [place] }) => place ? [code(functionOf(place)), " ", soft(place.own_srcline ?? place.srcline)] : soft("written by another CPU") },
    ], line.fields),
    line.fix && el("p.hint", prose(line.fix)));
}

function sharingSection() {
  const { measured, evidence, doubts } = data.sharing, lines = data.sharing.lines.filter(isSelectedLine);
  const [shown, more] = some("all lines", lines, FIRST_LINES);
  return section("sharing", "Contended cache lines", measured && soft(EVIDENCE[evidence]),
    wholeNote((lines.length || doubts.length) && (selection.isNarrowed || selection.splitsProcesses),
      "Only what concerns the selection is listed. Its figures are of all samples", offer("For its processes and period alone:", commandFor(["c2c"], { onlyWho: true }))),
    shown.map(sharedLine), more,
    !lines.length && el("p.soft", !measured ? "This source does not measure sharing." : data.sharing.lines.length ? "None of those found concerns the selection." : "None was found."),
    doubts.map(doubt => el("p.hint", prose(doubt))), droppedNote(data.sharing, data.sharing.more_lines, "lines", "c2c"));
}

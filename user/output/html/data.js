// The table of data, whose rows open into a layout and the code that uses it.

const FIRST_ROWS = data.command_line.top || 15, MOST_ROWS = 500, SHOWN_PLACES = 8;

const hasLatency = facts.some(fact => fact.timed), hasTlb = facts.some(fact => fact.what.tlb);
// Under PEBS stores weigh nothing, and a PMU may have had no event for them. Neither is a share of 0.
const hasStores = data.stores_measured && facts.some(({ what }) => what.op && what.op !== "none") &&
  !facts.some(fact => fact.what.op === "store" && fact.samples && !fact.weight);
const storesTitle = isFaults ? "On writes" : "Stores";
const ratio = (part, whole) => whole ? part / whole : null;
const storeShare = rows => ratio(weightOf(rows, what => what.op === "store" || what.op === "rmw"), weightOf(rows, what => what.op && what.op !== "none"));

/** Each gives a row's name, and the key that selects by it. */
const GROUPINGS = [
  { title: "Type", nameOf: what => subjectOf(what, what.type), keyOf: what => what.type ? "type" : (what.variable ?? what.mapping) && "data" },
  { title: "Field", nameOf: what => subjectOf(what, what.data), keyOf: what => (what.type ?? what.variable ?? what.mapping) && "data" },
  { title: "Mapping", nameOf: what => what.mapping ?? "(unknown)", keyOf: what => what.mapping && "mapping" },
  { title: "Function", nameOf: functionOf, keyOf: what => what.symbol && "symbol" },
];

/** By service and name, heaviest first. Two types of one name stay apart. */
function dataRows(grouping) {
  const idOf = what => what[grouping.title] ??= `${grouping === GROUPINGS[0] && what.type ? what.type_layout : ""} ${grouping.nameOf(what)}`;
  return selection[grouping.title] ??= groupBy(having(selection.rows, hasRow), serviceOf)
    .flatMap(service => groupBy(service.rows, row => idOf(row.what)).map(({ key, rows, weight }) =>
      ({ id: `${grouping.title} ${service.key} ${key}`, service: service.key, name: grouping.nameOf(rows[0].what), rows, weight, samples: sum(rows, "samples") })))
    .filter(row => row.samples).sort((a, b) => b.weight - a.weight);
}

/** As hot_row_locality(). */
function localityOf(rows) {
  const known = groupBy(having(rows, what => what.locality), row => row.what.locality);
  return !known.length || 2 * sum(known) < sum(rows) ? null : known[0].weight >= 0.67 * sum(known) ? known[0].key : "mixed";
}

function placeTable(item) {
  const lineOf = what => what.own_srcline ?? what.srcline;
  const touched = what => [subjectOf(what, what.data), what.via && !what.field && ` via ${what.via}`].filter(part => part).join("");
  const places = groupBy(sampled(item.rows), ({ what }) => [functionOf(what), lineOf(what), touched(what), !what.type && what.caller].join("\n"))
    .slice(0, SHOWN_PLACES).map(group => ({ ...group.rows[0].what, weight: group.weight }));
  const line = place => place.own_srcline ? "own_srcline" : "srcline";
  return table([
    { title: "Hottest code", wide: true, show: place => [place.symbol ? narrower("symbol", place.symbol, item.id, code(place.symbol)) : soft(functionOf(place)),
      !place.type && place.caller && place.caller !== OTHER && [" from ", code(place.caller)]] },
    { title: "Of the row", number: true, show: place => percent(place.weight, item.weight) },
    { title: "In", show: place => el("span.short", lineOf(place) && !lineOf(place).startsWith(OTHER) ? narrower(line(place), lineOf(place), item.id) : soft(place.dso)) },
    { title: "Data", show: place => el("span.short", code(brief(touched(place)))) },
  ], places);
}

function dataDetail(item, grouping) {
  const { what } = item.rows[0], key = grouping.keyOf(what), layout = grouping === GROUPINGS[0] && layouts.get(typeKey(what));
  const reasons = !what.type && key === "data" && shareList(item.rows, other => other.type_miss, item.weight);
  return [
    layout && layoutDetail(layout, item.rows), reasons && soft(`No type, because: ${reasons}.`), !selection.lacks.has("symbol") && placeTable(item),
    key && item.name !== OTHER && el("p", narrower(key, item.name, item.id, ["Narrow the page to ", code(item.name)])),
  ];
}

/** Those with a `value` sort by it. */
function dataColumns(grouping, heaviest) {
  const figure = (title, value, text) => ({ title, number: true, value, show: item => value(item) === null ? "–" : text(value(item)) });
  const tlbMisses = ({ rows }) => ratio(sum(having(rows, what => what.tlb === "miss"), "accesses"), sum(having(rows, what => what.tlb), "accesses"));
  const hottest = ({ rows }) => firstNamed(groupBy(rows, row => grouping === GROUPINGS[3] ? subjectOf(row.what, row.what.data) : functionOf(row.what))).key;
  return [
    { title: grouping.title, wide: true, value: item => item.name, show: item => opener(item.id, item === heaviest, code(brief(item.name))) },
    { title: "Service", value: item => item.service, show: item => el("span.short", item.service) },
    figure("Share", item => item.weight, weight => el("b", percent(weight, selection.weight))),
    figure("Samples", item => item.samples, count),
    { title: "Page sizes", value: ({ rows }) => ratio(weightOf(rows, what => isHuge(what.page_size)), weightOf(rows, what => what.page_size)),
      show: item => pageCell(item.rows, heaviest.weight) },
    keyValues.get("locality")?.size > 1 && !selection.lacks.has("locality") && { title: "Locality", value: item => localityOf(item.rows), show: item => localityOf(item.rows) && el("span.short", localityOf(item.rows)) },
    hasStores && figure(storesTitle, item => storeShare(item.rows), ratioText),
    hasLatency && figure("Cycles", ({ rows }) => ratio(sum(rows, "cycles"), sum(rows, "timed")), rounded),
    hasTlb && !selection.lacks.has("tlb") && figure("TLB miss", tlbMisses, ratioText),
    !selection.lacks.has("symbol") && { title: grouping === GROUPINGS[3] ? "Heaviest data" : "Hottest in", value: hottest, show: item => code(brief(hottest(item))) },
  ].filter(column => column);
}

function dataSection() {
  const grouping = GROUPINGS[view.grouping ?? 0], all = dataRows(grouping), columns = dataColumns(grouping, all[0]);
  const sorter = columns.find(column => column.title === view.sortBy) ?? columns[2], descending = view.descending ?? true;
  for (const column of columns)
    column.heading = el(column.number ? "th.number" : "th", { "aria-sort": column === sorter ? descending ? "descending" : "ascending" : null },
      button("button.sort", `sort ${column.title}`, () => setView({ sortBy: column.title, descending: column === sorter ? !descending : Boolean(column.number) }), column.title));
  const order = (a, b) => (a === null) - (b === null) || (typeof a === "string" ? a.localeCompare(b) : a - b) * (descending ? -1 : 1);
  const sorted = all.slice(0, MOST_ROWS).map(item => [sorter.value(item), item]).sort(([a], [b]) => order(a, b)).map(([, item]) => item);
  const [shown, more] = some("all rows", sorted, FIRST_ROWS), rowless = selection.weight - sum(all);
  return section("data-rows", `Data, by share of ${unitName}`,
    choice("grouping", "By", GROUPINGS.map(({ title }) => title.toLowerCase()), view.grouping ?? 0, index => setView({ grouping: index })),
    all.length && table(columns, shown, (item, colspan) => isOpen(item.id, item === all[0]) && el("tr", el("td.detail", { colspan }, dataDetail(item, grouping)))),
    more, el("p.soft", "Data with no type goes by its global or its mapping.",
      rowless > 0 && ` ${percent(rowless, selection.weight)} has no row: ${isFaults ? "it has no access" : "pushes, pops, and instructions with no access"}.`,
      all.length > MOST_ROWS && ` ${plural(all.length - MOST_ROWS, "lighter row")} can be found with the filter.`,
      !hasStores && data.unit === "accesses" && " Stores were not measured at the rate of loads, so they have no share."));
}


// The table of types, whose rows open into a layout and the code that uses it.

const FIRST_TYPES = 15, LONG_TYPE_FIELDS = 24, MAPPED_LINES = 8, SHOWN_PLACES = 6;

const typeKey = row => row.type ? `${row.type_layout} ${row.type}` : `(${row.type_miss})`;
const places = new Map(groupBy(rowsOf(data.code), typeKey).map(group => [group.key, group.rows]));
const layouts = new Map(data.layouts.map(layout => [`${parseInt(layout.type_layout, 16)} ${layout.type}`, layout]));
const placeName = row => row.symbol ?? row.dso ?? "unknown";
const hasLatency = sum(pageRows, "latency_samples") > 0, hasTlb = pageRows.some(row => row.tlb);

// Under PEBS they weigh nothing, which is not a share of 0.
const storesApart = typeRows.some(row => row.op === "store" && row.samples && !row.weight);

function describeType({ key, rows, weight }) {
  const { type, type_miss: miss } = rows[0];
  const ratio = (part, whole) => whole ? part / whole : -1;
  const weightOf = test => sum(rows.filter(test));
  return {
    key, rows, weight, type,
    name: type ?? `(${spaced(miss ?? "no type")})`,
    samples: sum(rows, "samples"),
    processes: groupBy(rows.filter(row => row.samples), row => row.comm ?? "unknown").map(group => group.key).join(", "),
    huge: ratio(weightOf(row => isHuge(row.page_size)), weightOf(row => row.page_size)),
    stores: storesApart ? -1 : ratio(weightOf(row => row.op === "store" || row.op === "rmw"), weight),
    latency: ratio(sum(rows, "latency_cycles"), sum(rows, "latency_samples")),
    tlb: ratio(sum(rows.filter(row => row.tlb === "miss"), "accesses"), sum(rows.filter(row => row.tlb), "accesses")),
    place: groupBy(places.get(key) ?? [], placeName)[0]?.key ?? "",
  };
}

/** Each cache line as a strip of its fields. Of a long type, only the lines with samples. */
function byteMap(layout) {
  const { fields, line_bytes: width } = layout;
  const leaves = fields.filter((field, index) => !(fields[index + 1]?.depth > field.depth));
  const hottest = Math.max(1, ...leaves.map(field => field.weight ?? 0));
  const lineCount = Math.ceil(layout.size / width);
  const lines = lineCount <= MAPPED_LINES ? [...Array(lineCount).keys()]
    : groupBy(leaves.filter(field => field.samples), field => field.cacheline)
      .slice(0, MAPPED_LINES).map(group => group.key).sort((a, b) => a - b);
  const block = (field, base) => {
    const start = Math.max(field.offset, base), end = Math.min(field.offset + field.size, base + width);
    const level = field.samples ? 0.15 + 0.7 * field.weight / hottest : 0;
    return start < end && el("span", {
      title: `${field.field}: ${percent(field.weight ?? 0, layout.weight)}`,
      style: {
        left: `${100 * (start - base) / width}%`, width: `${100 * (end - start) / width}%`,
        background: level ? heatColour(level) : "var(--none)", zIndex: Math.round(level * 100),
      },
    }, field.field);
  };
  return el("div.labelled.byte-map", lines.map(line => [
    soft(`line ${line}`), el("div.bytes", leaves.map(field => block(field, line * width)))]));
}

function fieldRow(layout, field) {
  const bits = field.bits ? [`:${field.bit_offset}`, plural(field.bits, "bit")] : ["", String(field.size ?? "")];
  return el("tr", el("td.number", field.offset + bits[0]), el("td.number", bits[1]),
    el("td.cut", { style: { paddingLeft: `${10 + 16 * field.depth}px` } },
      el(field.samples ? "code.name" : "code", field.field ?? "(unnamed)")),
    el("td.cut.short.soft", { title: field.type }, code(field.type)),
    field.samples && [
      el("td.number", percent(field.weight, layout.weight)),
      el("td", stack(pageParts(field.page_sizes), layout.weight)),
      el("td.number", count(field.loads)), el("td.number", count(field.stores))]);
}

function fieldRows(layout) {
  const { fields } = layout, rows = [];
  const gap = (offset, bytes, text) => rows.push(
    el("tr.soft", el("td.number", String(offset)), el("td.number", String(bytes)), el("td", { colspan: 6 }, text)));
  for (let index = 0, line = 0; index < fields.length; index++) {
    const field = fields[index];
    let last = index;
    while (!field.samples && fields[last + 1]?.depth === field.depth && !fields[last + 1].samples) last++;
    if (field.hole_before) gap(field.offset - field.hole_before, field.hole_before, "(hole)");
    if (field.cacheline > line) rows.push(el("tr.border", el("td", { colspan: 8 }, `cache line ${line = field.cacheline}`)));
    if (fields.length > LONG_TYPE_FIELDS && last - index >= 2) {
      gap(field.offset, fields[last].offset + fields[last].size - field.offset, `(${last - index + 1} cold fields)`);
      index = last;
    } else {
      rows.push(fieldRow(layout, field));
    }
  }
  if (layout.padding_bytes) gap(layout.size - layout.padding_bytes, layout.padding_bytes, "(padding)");
  return rows;
}

function layoutDetail(layout) {
  const unused = layout.hole_bytes + layout.padding_bytes;
  return [
    soft(layout.size === null ? "size unknown" :
      `${plural(layout.size, "byte")}, ${plural(Math.ceil(layout.size / layout.line_bytes), "cache line")}` +
      (unused ? `, ${count(unused)} unused` : "")),
    layout.fields.length && [byteMap(layout), el("table",
      headings("#Offset", "#Size", "Field", "Type", "#Share", "By page size", "#Loads", "#Stores"), fieldRows(layout))],
    layout.regroup && el("p.hint", layout.regroup.advice),
  ];
}

function typeDetail(type) {
  const used = groupBy(places.get(type.key) ?? [], row => JSON.stringify([placeName(row), row.srcline, row.field, !row.type && row.caller]));
  const placeRow = ({ rows: [row], weight }) => el("tr", el("td.number", percent(weight, type.weight)),
    el("td.cut", { title: placeName(row) }, code(placeName(row))), el("td.cut.short.soft", row.srcline ?? row.dso),
    el("td.cut", row.type ? el("code.name", row.field) : row.caller && ["from ", code(row.caller)]));
  const shown = used.slice(0, SHOWN_PLACES).filter((place, index) => !index || place.weight >= type.weight / 100);
  return el("tr", el("td.detail", { colspan: 12 },
    layouts.has(type.key) && layoutDetail(layouts.get(type.key)),
    used.length && [el("h3", "Hottest code"), el("table.places", shown.map(placeRow))]));
}

function typeColumns(heaviest) {
  const share = member => type => type[member] < 0 ? "–" : percent(type[member], 1);
  return [
    { title: "Type", by: "name", cell: "td.cut", show: type => type.type ? el("code.name", type.name) : soft(type.name) },
    { title: "Share", by: "weight", cell: "td.number", show: type => el("b", percent(type.weight, data.weight)) },
    { title: "By page size", cell: "td", show: type => stack(pageParts(type.rows), heaviest) },
    { title: "Huge", by: "huge", cell: "td.number", show: share("huge") },
    { title: "Stores", by: "stores", cell: "td.number", show: share("stores") },
    hasLatency && { title: "Cycles", by: "latency", cell: "td.number", show: type => type.latency < 0 ? "–" : rounded(type.latency) },
    hasTlb && { title: "TLB miss", by: "tlb", cell: "td.number", show: share("tlb") },
    { title: "Samples", by: "samples", cell: "td.number", show: type => count(type.samples) },
    { title: "Process", by: "processes", cell: "td.cut.short", show: type => type.processes },
    { title: "Hottest in", by: "place", cell: "td.cut.short", show: type => code(type.place) },
  ].filter(column => column);
}

function typeSection() {
  const types = groupBy(typeRows, typeKey).map(describeType).filter(type => type.samples);
  const columns = typeColumns(types[0]?.weight);
  const view = { by: "weight", descending: true, all: false, open: new Set([types.find(type => layouts.get(type.key)?.fields.length)?.key]) };
  const table = el("table"), more = el("p");
  const search = el("input", { id: "filter", type: "search", placeholder: "Type, field, function, process", size: 28, "aria-label": "Filter", oninput: () => draw() });
  const searchText = new Map(types.map(type => [type, [type.name, type.processes,
    ...(places.get(type.key) ?? []).flatMap(row => [row.field, placeName(row)])].join("\n").toLowerCase()]));

  function heading({ title, by, cell }) {
    const sort = () => {
      view.descending = view.by === by ? !view.descending : cell === "td.number";
      view.by = by;
      draw();
    };
    return el(cell === "td.number" ? "th.number" : "th",
      { "aria-sort": by && view.by === by ? (view.descending ? "descending" : "ascending") : null },
      by ? el("button", { onclick: sort }, title) : title);
  }

  function row(type) {
    const toggle = () => {
      const closed = view.open.delete(type.key);
      if (closed) node.nextSibling.remove();
      else node.after(typeDetail(type)), view.open.add(type.key);
      node.setAttribute("aria-expanded", !closed);
    };
    const node = el("tr.type", { tabindex: 0, "aria-expanded": view.open.has(type.key), onclick: toggle, onkeydown: event => { if (event.key === "Enter") toggle(); } },
      columns.map(column => el(column.cell, { title: column.cell.includes("cut") ? type[column.by] : null }, column.show(type))));
    return [node, view.open.has(type.key) && typeDetail(type)];
  }

  function draw() {
    const order = (a, b) => typeof a === "string" ? a.localeCompare(b) : a - b;
    const found = types.filter(type => searchText.get(type).includes(search.value.trim().toLowerCase()))
      .sort((a, b) => order(a[view.by], b[view.by]) * (view.descending ? -1 : 1));
    const shown = view.all ? found : found.slice(0, FIRST_TYPES);
    table.replaceChildren(el("thead", el("tr", columns.map(heading))), el("tbody", shown.map(row)));
    more.replaceChildren(shown.length < found.length
      ? el("button", { onclick: () => { view.all = true; draw(); } }, `Show all ${count(found.length)}`)
      : soft(found.length ? "" : "Nothing matches."));
  }

  draw();
  return section("types", `Types, by share of ${unitName}`, el("div.controls", search), el("div.scroll", table), more);
}

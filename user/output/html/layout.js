// A type's layout, with the heat that the selection gives each field.

const LONG_TYPE_FIELDS = 24, MAPPED_LINES = 8;

const typeKey = type => `${type.type_layout} ${type.type}`;
const layouts = new Map(rowsOf(data.layouts).map(layout => [typeKey(layout), { ...layout, fields: rowsOf(layout.fields) }]));

/** As field_of() in user/analysis/layout.c: by name, since the members of a union share offsets. */
function heatedFields(layout, rows) {
  const fields = layout.fields.map(field => ({ ...field, rows: [] }));
  const liesIn = (path, field) => path.startsWith(field.field) && /^($|[.[])/.test(path.slice(field.field.length));
  for (const use of groupBy(rows.filter(row => row.what.field !== OTHER), ({ what }) => what.field ?? what.offset)) {
    const { field: path, offset } = use.rows[0].what;
    const holds = field => offset >= field.offset && offset < field.offset + (field.size || 1);
    const named = fields.filter(field => path !== null && field.field !== null && liesIn(path, field));
    for (const field of named.length ? named : fields.filter(field => holds(field) && (path !== null || field.field === null)))
      field.rows = field.rows.concat(use.rows);
  }
  return fields.map(field => ({ ...field, weight: sum(field.rows), samples: sum(field.rows, "samples") }));
}

/** Each cache line as a strip of its fields, which the table names in full. Of a long type, only the lines with samples. */
function byteMap(layout, fields) {
  const width = layout.line_bytes, leaves = fields.filter((field, index) => !(fields[index + 1]?.depth > field.depth));
  const hottest = leaves.reduce((most, field) => Math.max(most, field.weight), 1), lineCount = Math.ceil(layout.size / width);
  const lines = lineCount <= MAPPED_LINES ? [...Array(lineCount).keys()]
    : groupBy(leaves.filter(field => field.samples), field => Math.floor(field.offset / width))
      .slice(0, MAPPED_LINES).map(group => group.key).sort((a, b) => a - b);
  const block = (field, base) => {
    const start = Math.max(field.offset, base), end = Math.min(field.offset + field.size, base + width);
    const level = field.samples ? 0.15 + 0.55 * field.weight / hottest : 0;
    return start < end && el("span", {
      title: field.field,
      style: { ...placed((start - base) / width, (end - base) / width), background: heatPaint(level), zIndex: Math.round(level * 100) },
    }, field.field);
  };
  return el("div.labelled.byte-map", { "aria-hidden": true }, lines.map(line => [
    soft(`line ${line}`), el("div.bytes", leaves.map(field => block(field, line * width)))]));
}

/** The fields, with lines for holes, padding and runs of cold fields: those have a `note`. */
function fieldLines(layout, fields) {
  const lines = [], gap = (offset, size, note) => lines.push({ offset, size, note });
  for (let index = 0; index < fields.length; index++) {
    const field = fields[index];
    let last = index;
    while (!field.samples && fields[last + 1]?.depth >= field.depth && !fields[last + 1].samples) last++;
    if (field.hole_before) gap(field.offset - field.hole_before, field.hole_before, "(hole)");
    if (fields.length > LONG_TYPE_FIELDS && last - index >= 2) {
      gap(field.offset, fields[last].offset + fields[last].size - field.offset, `(${last - index + 1} cold fields)`);
      index = last;
    } else {
      lines.push(field);
    }
  }
  if (layout.padding_bytes) gap(layout.size - layout.padding_bytes, layout.padding_bytes, "(padding)");
  return lines;
}

function layoutDetail(layout, rows) {
  const unused = layout.hole_bytes + layout.padding_bytes, fields = heatedFields(layout, rows), whole = sum(rows);
  const folded = weightOf(rows, what => what.field === OTHER);
  const name = field => field.note ? soft(field.note)
    : el("span", { style: { paddingLeft: `${16 * field.depth}px` } }, el(field.samples ? "code.hot" : "code", field.field ?? "(unnamed)"));
  return [
    soft(layout.size === null ? "Size unknown" :
      `${plural(layout.size, "byte")}, ${plural(Math.ceil(layout.size / layout.line_bytes), "cache line")}${unused ? `, ${count(unused)} unused` : ""}`),
    fields.length && [byteMap(layout, fields), table([
      { title: "Field", wide: true, show: name },
      { title: "Offset", number: true, show: field => field.offset + (field.bits ? `:${field.bit_offset}` : "") },
      { title: "Size", number: true, show: field => field.bits ? plural(field.bits, "bit") : String(field.size ?? "") },
      { title: "Line", number: true, show: field => String(Math.floor(field.offset / layout.line_bytes)) },
      { title: "Type", show: field => field.type && soft(code(field.type)) },
      { title: "Of the type", number: true, show: field => field.samples && percent(field.weight, whole) },
      { title: "Page sizes", show: field => field.samples && pageCell(field.rows, whole) },
      hasStores && { title: storesTitle, number: true, show: field => field.samples && ratioText(storeShare(field.rows)) },
    ], fieldLines(layout, fields))],
    folded && fields.length && el("p.soft", `Fields too light for this page to name: ${percent(folded, whole)}.`),
    layout.regroup && el("p.hint", prose(layout.regroup.advice), whole < layout.weight && soft(" That is by all its samples in the report.")),
  ];
}

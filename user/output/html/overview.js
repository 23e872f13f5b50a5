
// The heading, the key figures and the page sizes.

const pageRows = rowsOf(data.pages);
const typeRows = rowsOf(data.types).filter(row => row.op !== "none" || row.page_size);

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
}

function pageHeading() {
  const facts = [
    data.snapshots > 1 ? `${plural(data.snapshots, "snapshot")}, ${moment(data.start)} to ${moment(data.end)} UTC`
      : `${moment(data.start)} UTC`,
    data.host && data.cpus && plural(data.cpus, "CPU"),
    `source: ${data.source}` + (data.pmu ? ` with ${data.pmu.source}` : "") + (data.source_note ? ` (${data.source_note})` : ""),
    data.where.length && "where " + data.where.join(" and "),
  ];
  const flip = () => setTheme(document.documentElement.dataset.theme === "dark" ? "light" : "dark");
  return el("header",
    el("div.spread", el("h1", document.title), el("div.controls", el("button", { id: "theme", onclick: flip }, "Light / dark"))),
    el("p.soft", facts.filter(fact => fact).join(" · ")));
}

const OMISSIONS = {
  unreadable: ["file", "that cannot be read"],
  "other-unit": ["snapshot", "of another unit"],
  copy: ["snapshot", "counted already"],
  "other-name": ["file", "not named as a snapshot"],
  "not-searched": ["folder", "not searched"],
  "outside-period": ["snapshot", "outside the period"],
};

function omission({ reason, count: all, first }) {
  const [noun, trait] = OMISSIONS[reason] ?? ["input", `(${spaced(reason)})`];
  return el("details", el("summary", `Left out: ${plural(all, noun)} ${trait}.`), el("ul",
    first.map(({ path, cause }) => el("li", code(path), `: ${cause}`)),
    all > first.length && el("li", `and ${count(all - first.length)} more`)));
}

/** What the figures below lack, if anything. */
function gapSection() {
  const lost = data.stats.lost_process_records;
  return (lost || data.left_out.length) && section("gaps", "Not in this report", null,
    data.left_out.map(omission),
    lost && el("p", `${plural(lost, "process record")} lost: processes or mappings came too fast to follow, ` +
      "so some samples may lack names and types."));
}

function keyFigures() {
  const tile = (title, figure, note) => el("div.tile", el("div.soft", title), el("b", figure), el("div.soft", { title: note }, note));
  const sized = rowsOf(data.program_pages);
  const all = typeRows.filter(row => row.type_miss !== "stack-operation");
  const own = all.filter(row => row.dso !== "[kernel]"), accesses = own.length ? own : all;
  const typed = accesses.filter(row => row.type);
  const [hottest] = groupBy(all.filter(row => row.type), row => row.type);
  return el("div.tiles",
    tile("Samples", count(data.samples), `in ${duration(data.duration_ns)}, ${count(data.lost)} lost`),
    tile("On huge pages", sized.length ? percent(sum(sized.filter(row => isHuge(row.page_size))), sum(sized)) : "–",
      sized.length ? "of the programs' own data" : "not measured"),
    tile("Typed", percent(sum(typed), sum(accesses)),
      `of ${data.unit === "faults" ? "faults" : "loads and stores"}${accesses.length < all.length ? " in user space" : ""}`),
    tile("Hottest type", hottest ? percent(hottest.weight, data.weight) : "–", hottest?.key ?? "no sample has a type"));
}

function shareSentence(lead, rows, member, whole = data.weight) {
  const groups = groupBy(rows.filter(row => row[member]), row => row[member]).slice(0, 6)
    .filter(group => group.weight >= whole / 100);
  return groups.length &&
    `${lead}: ${groups.map(group => `${spaced(group.key)} ${percent(group.weight, whole)}`).join(", ")}. `;
}

function pageSection() {
  const noAccess = row => !row.page_size && (row.page_miss ? row.page_miss === "no-access" : row.op === "none");
  const accesses = pageRows.filter(row => !noAccess(row));
  const parts = [...pageParts(accesses), { label: "no access", colour: "none", weight: sum(pageRows.filter(noAccess)) }]
    .filter(part => part.weight);
  const levels = pageRows.filter(row => !data.pmu || !row.samples)
    .map(row => ({ weight: row.accesses, level: row.level && row.level + (row.hit === false ? " miss" : "") }));
  const hugeWeight = rows => sum(rows.filter(row => isHuge(row.page_size)));
  const kernelHuge = hugeWeight(pageRows) - hugeWeight(rowsOf(data.program_pages));
  return section("pages", `Page sizes, by share of ${unitName}`, legend(parts),
    el("div.labelled", "Data", stack(parts, data.weight, true),
      "Code", stack(pageParts(pageRows, "code_page_size"), data.weight, true)),
    el("p.soft", kernelHuge > 0 && `${percent(kernelHuge, data.weight)} is the kernel's own memory on huge pages. `,
      data.host && data.thp_enabled && `THP mode is ${data.thp_enabled}. `,
      shareSentence("Size unknown", accesses, "page_miss"),
      shareSentence(data.pmu ? "Accesses were served from" : "Served from", levels, "level", sum(levels))));
}

// A flame graph, from the services down through the calls to the data.

const NARROWEST_PIXELS = { service: 14, code: 14, pool: 2, data: 2 }, POOLED_AT_ONCE = 80;

function below(parent, name, weight, kind = "code") {
  let node = parent.children.get(kind + name);
  if (!node) parent.children.set(kind + name, node = { id: kind + name, name, kind, parent, weight: 0, rows: [], children: new Map() });
  node.weight += weight;
  return node;
}

const addData = (node, row) => below(node, subjectOf(row.what, row.what.data), row.weight, "data").rows.push(row);

const heaviestFirst = node => [...node.children.values()].sort((a, b) => b.weight - a.weight);

function flameTree() {
  const root = { name: "all", kind: "code", weight: selection.weight, children: new Map() };
  for (const service of groupBy(selection.rows.filter(row => row.weight), serviceOf)) {
    const top = below(root, service.key, service.weight, "service");
    const descend = (call, weight) => call ? below(descend(call.parent, weight), call.name, weight) : top;
    for (const { rows, weight } of groupBy(service.rows, row => row.what.call ?? functionOf(row.what))) {
      const { what } = rows[0], last = descend(what.call ?? (selection.lacks.has("symbol") ? null : { name: functionOf(what) }), weight);
      for (const row of having(rows, hasRow)) addData(last, row);
    }
  }
  return root;
}

/** Stands for the `number` lightest calls of a node. */
function poolOf(node, number) {
  const calls = heaviestFirst(node).filter(child => child.kind !== "data").slice(-number);
  return { id: number, name: `(${count(number)} smaller)`, kind: "pool", weight: sum(calls), children: new Map(calls.map(call => [call.id, call])) };
}

const stepDown = (node, id) => typeof id === "number" ? poolOf(node, id) : node.children.get(id);

/** Calls that are too narrow to draw share one frame, and below that their data still shows. */
function shownChildren(node, isWide) {
  const children = heaviestFirst(node), narrow = children.filter(child => child.kind !== "data" && !isWide(child));
  if (!narrow.length) return children.filter(isWide);
  // A pool of nothing but equally small calls has to show some of them.
  if (node.kind === "pool" && narrow.length === children.length) narrow.splice(0, POOLED_AT_ONCE);
  if (!narrow.length) return children;
  const pool = { ...poolOf(node, narrow.length), children: new Map() };
  const gather = each => each.kind === "data" ? each.rows.forEach(row => addData(pool, row)) : each.children.forEach(gather);
  narrow.forEach(gather);
  return [...children.filter(child => child.kind === "data" ? isWide(child) : !narrow.includes(child)), ...[pool].filter(isWide)];
}

function framePaint(node) {
  if (node.kind === "service") return `color-mix(in srgb, ${paint(serviceColour(node.name))} 45%, var(--card))`;
  if (node.kind !== "data") return null;
  let at = 0;
  const stops = pageParts(node.rows).map(part =>
    `${part.key ? `color-mix(in srgb, ${paint(part.colour)} 70%, var(--card))` : "transparent"} 0 ${at += 100 * part.weight / node.weight}%`);
  return `linear-gradient(to right, ${stops.join()}), var(--unknown)`;
}

function flameSection() {
  const root = selection.flame ??= flameTree(), way = [root], frames = [];
  for (const id of view.zoom ?? []) way.push(way.at(-1) && stepDown(way.at(-1), id));
  if (!way.at(-1)?.weight) way.length = 1;
  const zoomed = way.at(-1), readout = el("p.readout", { "aria-live": "polite" });
  const isWide = node => node.weight / zoomed.weight * Math.min(innerWidth, 1200) >= NARROWEST_PIXELS[node.kind];
  const tell = node => fill(readout, code(node.name), `: ${percent(node.weight, selection.weight)} of the ${unitName}`,
    node.kind === "data" && `. Page sizes: ${captions(pageParts(node.rows))}`, ".");

  function add(node, above, from, to) {
    const path = above ? [...above.path, node.id] : [], frame = { path, above };
    const beside = step => frames.filter(other => other.path.length === path.length).find((_, index, all) => all[index - step] === frame);
    const go = find => () => find()?.element.focus();
    // The data of a pool is no part of the tree, so it opens the pool.
    const zoom = node.parent?.kind === "pool" && node.kind === "data" ? above.path : path;
    frame.element = button(`button.frame.${node.kind}`, `frame ${path.join("\n")}`, () => setView({ zoom }), brief(node.name));
    Object.assign(frame.element.style, placed(from, to), { top: `${20 * path.length}px`, background: framePaint(node) });
    Object.assign(frame.element, {
      tabIndex: node === zoomed ? 0 : -1, onfocus: () => tell(node), onpointerenter: () => tell(node),
      onkeydown: onKeys({
        ArrowLeft: go(() => beside(-1)), ArrowRight: go(() => beside(1)), ArrowUp: go(() => above),
        ArrowDown: go(() => frames.find(other => other.above === frame)), Escape: () => setView({ zoom: [] }),
      }),
    });
    frames.push(frame);
    return frame;
  }

  function addBelow(node, above, from) {
    const frame = add(node, above, from, from + node.weight / zoomed.weight);
    for (const child of shownChildren(node, isWide)) {
      addBelow(child, frame, from);
      from += child.weight / zoomed.weight;
    }
  }

  addBelow(zoomed, way.slice(0, -1).reduce((above, node) => add(node, above, 0, 1), null), 0);
  tell(zoomed);
  return section("flame", "From code to data", legend(pageParts(having(selection.rows, hasRow)).map(part => ({ ...part, label: `data on ${part.label}` }))),
    el("div.flame", { style: { height: `${20 + 20 * frames.reduce((most, frame) => Math.max(most, frame.path.length), 0)}px` } }, frames.map(frame => frame.element)),
    readout, el("p.soft", "Each branch ends in the data that its code touched. A click or Enter zooms in, and the arrows move."));
}

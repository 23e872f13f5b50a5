"use strict";
// Elements, and figures as text. Names come from other processes, so they reach the page only as text nodes and titles.

const defuse = (key, value) => typeof value !== "string" ? value : value.replace(
  /[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g,
  mark => "\\x" + mark.charCodeAt(0).toString(16).padStart(2, "0"));
const data = JSON.parse(document.getElementById("data").textContent, defuse);
const isTime = data.unit === "cpu-time", isFaults = data.unit === "faults";
const unitName = isTime ? "CPU time" : isFaults ? "page faults" : data.unit;

/**
 * el("td.number", {title: "..."}, children...): the attributes are optional, and empty children are dropped.
 * An element with a `data-focus` keeps the focus when the page is drawn again.
 */
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(node.style, value);
    else if (name.startsWith("on")) node[name] = value;
    else if (value != null) node.setAttribute(name, value);
  }
  return fill(node, children);
}

function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(child => child));
  return node;
}

const section = (id, title, aside, ...body) =>
  el("section", { id, tabindex: -1, "data-focus": id, "aria-label": title }, el("div.spread", el("h2", title), aside), body);
const soft = (...text) => el("span.soft", text);
const code = text => el("code", text);
const badge = text => el("span.badge", text);
const button = (selector, focus, onclick, ...label) => el(selector, { type: "button", "data-focus": focus, onclick }, label);
/** Text of the command line's, where code stands between backquotes. */
const prose = (text, mark = code) => text.split("`").map((part, index) => index % 2 ? mark(part) : part);

/** What is open, sorted or zoomed. It outlasts a change of the selection. */
const view = { open: new Map() };

function setView(changes) {
  Object.assign(view, changes);
  draw();
}

const isOpen = (key, atFirst = false) => view.open.get(key) ?? atFirst;

function opener(key, atFirst, ...label) {
  const node = button("button.opener", key, () => setView({ open: view.open.set(key, !isOpen(key, atFirst)) }), label);
  node.setAttribute("aria-expanded", isOpen(key, atFirst));
  return node;
}

/** The first few items, and a button for all. */
function some(key, items, first) {
  const shown = isOpen(key) ? items : items.slice(0, first);
  return [shown, items.length > first && el("p", opener(key, false, `All ${count(items.length)}`))];
}

function choice(name, label, options, chosen, choose) {
  const node = el("select", { "data-focus": name, onchange: () => choose(node.selectedIndex) }, options.map(option => el("option", option)));
  node.selectedIndex = chosen;
  return el("label.soft", label, " ", node);
}

/**
 * Columns are {title, show, number, heading}, or false. On a narrow screen a row becomes a block, whose cells carry their titles.
 * `after` may give a row the lines that follow it.
 */
function table(columns, items, after = () => null) {
  columns = columns.filter(column => column);
  const cell = (column, item) => el(column.number ? "td.number" : column.wide ? "td.wide" : "td", { "data-title": column.title }, column.show(item));
  return el("table.cards",
    el("thead", el("tr", columns.map(column => column.heading ?? el(column.number ? "th.number" : "th", column.title)))),
    el("tbody", items.map(item => [el("tr.row", columns.map(column => cell(column, item))), after(item, columns.length)])));
}

/** Calls `moves[key]`, and keeps the key from scrolling the page. */
const onKeys = moves => event => {
  if (!moves[event.key] || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  moves[event.key](event);
};

const rowsOf = table => table.rows.map(
  row => Object.fromEntries(table.columns.map((name, index) => [name, row[index]])));
const sum = (rows, member = "weight") => rows.reduce((total, row) => total + row[member], 0);
const clamp = (number, low, high) => Math.max(low, Math.min(high, number));

/** [{key, rows, weight}], heaviest first. */
function groupBy(rows, keyOf) {
  const groups = new Map();
  for (const row of rows) {
    const key = keyOf(row);
    let group = groups.get(key);
    if (!group) groups.set(key, group = { key, rows: [], weight: 0 });
    group.rows.push(row);
    group.weight += row.weight;
  }
  return [...groups.values()].sort((a, b) => b.weight - a.weight);
}

const count = number => number.toLocaleString("en-US");
const rounded = number => String(Number(number.toFixed(number < 10 ? 1 : 0)));
const plural = (number, noun, nouns = noun + "s") => `${count(number)} ${number === 1 ? noun : nouns}`;
const spaced = word => word.replaceAll("-", " ");
const sentence = text => text[0].toUpperCase() + text.slice(1) + (text.endsWith(".") ? "" : ".");
const iso = time => new Date(time).toISOString().replace(".000", "");
const moment = time => iso(time).slice(0, 19).replace("T", " ");
const clock = time => moment(time).slice(data.start.slice(0, 10) === data.end.slice(0, 10) ? 11 : 0);
const span = (start, end) => `${moment(start)} to ${moment(end).replace(moment(start).slice(0, 11), "")} UTC`;

/** A share of nothing is no share. */
function percent(part, whole) {
  const value = 100 * part / whole;
  return !whole ? "–" : value > 0 && value < 0.05 ? "<0.1%" : rounded(value) + "%";
}

function size(bytes) {
  let unit = 0;
  for (; bytes >= 1023.5; bytes /= 1024) unit++;
  return rounded(bytes) + ["", "K", "M", "G", "T", "P", "E"][unit];
}

function duration(ns) {
  const seconds = ns / 1e9;
  if (seconds < 1) return rounded(ns / 1e6) + " ms";
  if (seconds < 100) return rounded(seconds) + " s";
  return seconds < 6000 ? rounded(seconds / 60) + " min" : rounded(seconds / 3600) + " h";
}

const paint = colour => `var(--${colour})`;
const heatPaint = level => `color-mix(in srgb, var(--heat) ${Math.round(level * 100)}%, var(--track))`;
const swatch = colour => el("i.swatch", { style: { background: paint(colour) } });
const legend = parts => el("div.legend", parts.map(part => el("span", swatch(part.colour), part.label)));

/** A bar of parts, {label, colour, weight}. Their figures must stand beside it. */
const stack = (parts, whole = sum(parts)) => el("div.stack", { "aria-hidden": true },
  parts.map(part => el("span", { style: { width: `${100 * part.weight / whole}%`, background: paint(part.colour) } })));
const captions = (parts, whole = sum(parts)) => parts.map(part => `${part.label} ${percent(part.weight, whole)}`).join(", ");

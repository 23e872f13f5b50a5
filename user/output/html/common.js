"use strict";
// Names come from other processes. They reach the page only as text nodes and titles.

const defuse = (key, value) => typeof value !== "string" ? value : value.replace(
  /[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g,
  mark => "\\x" + mark.charCodeAt(0).toString(16).padStart(2, "0"));
const data = JSON.parse(document.getElementById("data").textContent, defuse);
const unitName = data.unit === "cpu-time" ? "CPU time" : data.unit;

/** el("td.number", {title: "..."}, children...): the attributes are optional, and empty children are dropped. */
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
  node.append(...children.flat(Infinity).filter(child => child));
  return node;
}

const section = (id, title, aside, ...body) =>
  el("section", { id }, el("div.spread", el("h2", title), aside), body);
const soft = text => el("span.soft", text);
const code = text => el("code", text);
const badge = (text, colour) => el("span.badge", { style: { color: `var(--${colour})` } }, text);
const headings = (...titles) => el("tr", titles.filter(title => title !== false).map(
  title => el(title.startsWith("#") ? "th.number" : "th", title.replace("#", ""))));

const rowsOf = table => table.rows.map(
  row => Object.fromEntries(table.columns.map((name, index) => [name, row[index]])));
const sum = (rows, member = "weight") => rows.reduce((total, row) => total + row[member], 0);

/** [{key, rows, weight}], heaviest first. */
function groupBy(rows, keyOf) {
  const groups = new Map();
  for (const row of rows) {
    const key = keyOf(row);
    if (!groups.has(key)) groups.set(key, { key, rows: [], weight: 0 });
    groups.get(key).rows.push(row);
    groups.get(key).weight += row.weight;
  }
  return [...groups.values()].sort((a, b) => b.weight - a.weight);
}

const count = number => number.toLocaleString("en-US");
const rounded = number => String(Number(number.toFixed(number < 10 ? 1 : 0)));
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const spaced = word => word.replaceAll("-", " ");
const moment = time => new Date(time).toISOString().slice(0, 19).replace("T", " ");

function percent(part, whole) {
  const value = whole ? 100 * part / whole : 0;
  return value > 0 && value < 0.05 ? "<0.1%" : rounded(value) + "%";
}

function size(bytes) {
  let unit = 0;
  for (; bytes >= 1023.5; bytes /= 1024) unit++;
  return rounded(bytes) + ["", "K", "M", "G", "T", "P", "E"][unit];
}

function duration(ns) {
  const seconds = ns / 1e9;
  if (seconds < 100) return rounded(seconds) + " s";
  return seconds < 6000 ? rounded(seconds / 60) + " min" : rounded(seconds / 3600) + " h";
}

const isHuge = bytes => bytes > 65536;
const pageColour = bytes => !bytes ? "unknown" : !isHuge(bytes) ? "base" : bytes < 2 ** 29 ? "huge" : "giant";
const heatColour = level => `color-mix(in srgb, var(--heat) ${Math.round(level * 100)}%, var(--track))`;

/** Parts, {label, colour, weight}, by page size: small to large, then unknown. */
function pageParts(rows, member = "page_size") {
  return groupBy(rows, row => row[member]).sort((a, b) => (a.key ?? Infinity) - (b.key ?? Infinity)).map(
    ({ key, weight }) => ({ label: key ? size(key) : "unknown", colour: pageColour(key), weight }));
}

function stack(parts, whole = sum(parts), large = false) {
  const caption = part => `${part.label} ${percent(part.weight, whole)}`;
  return el(large ? "div.stack.large" : "div.stack", { title: parts.map(caption).join(", ") },
    parts.map(part => el("span", {
      style: {
        width: `${100 * part.weight / whole}%`,
        background: `var(--${part.colour})`,
        color: part.colour === "none" ? "var(--text)" : "",
      },
    }, large && part.weight > whole / (part.label.length > 4 ? 8 : 16) && caption(part))));
}

const legend = parts => el("div.legend", parts.map(
  part => el("span", { title: part.label }, el("i", { style: { background: `var(--${part.colour})` } }), part.label)));

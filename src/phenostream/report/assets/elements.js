"use strict";
// Elements, tables and numbers, for the reports and the gateway's pages. Text is only ever added as text nodes.

const $ = (id) => document.getElementById(id);
const SVG_TAGS = new Set(["svg", "circle", "text", "title"]);

// Makes any element work as a button, for the mouse and the keyboard.
function onActivate(node, action) {
  node.addEventListener("click", action);
  if (node.tagName === "BUTTON") return;
  node.addEventListener("keydown", (event) => event.key === "Enter" && action(event));
  node.setAttribute("tabindex", 0);
}

// Children may be nested in arrays. Those that are null or false are left out.
function el(tag, attributes, ...children) {
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes || {})) {
    if (name === "onclick") onActivate(node, value);
    else node.setAttribute(name, value);
  }
  for (const child of children.flat(2)) {
    if (child != null && child !== false) node.append(child);
  }
  return node;
}

const fill = (node, ...children) => node.replaceChildren(...el("div", {}, children).childNodes);
const figures = (pairs) => pairs.map(([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, value)));
const swatch = (colour, name) => el("span", {}, el("i", { style: `background:${colour}` }), name);

// `columns` maps each heading to a function that gives a row's cell.
function table(columns, rows, onclick) {
  const headings = Object.keys(columns).map((name) => el("th", {}, name));
  const line = (row) => {
    const cells = Object.values(columns).map((cell) => el("td", {}, cell(row)));
    return el("tr", onclick ? { onclick: () => onclick(row) } : {}, cells);
  };
  return el("table", {}, el("tr", {}, headings), rows.map(line));
}

const fixed = (value, digits = 2) => (value == null ? "–" : value.toFixed(digits));
const percent = (value) => (value == null ? "–" : `${Math.round(100 * value) || 0}%`);
const short = (value) => (value == null ? "–" : String(Number(value.toPrecision(3))));
const whole = (value) => (value == null ? "–" : value.toLocaleString("en"));

function chance(value) {
  if (value == null) return "–";
  if (value < 1e-15) return "<1e-15";
  return value < 0.001 ? value.toExponential(0) : value.toFixed(3);
}

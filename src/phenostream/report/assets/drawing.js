"use strict";
// Elements, tables, charts and the plate heat map. Text is only ever added as text nodes.

const $ = (id) => document.getElementById(id);
const SVG_TAGS = new Set(["svg", "circle", "line", "path", "rect", "text", "title"]);

function el(tag, attributes, ...children) {
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes || {})) {
    if (name === "onclick") {
      node.addEventListener("click", value);
      node.addEventListener("keydown", (event) => event.key === "Enter" && value(event));
      node.setAttribute("tabindex", 0);
    } else node.setAttribute(name, value);
  }
  for (const child of children.flat(2)) if (child != null && child !== false) node.append(child);
  return node;
}

const fill = (node, ...children) => node.replaceChildren(...el("div", {}, children).childNodes);
const fixed = (value, digits = 2) => (value == null ? "–" : value.toFixed(digits));
const percent = (value) => (value == null ? "–" : `${Math.round(100 * value) || 0}%`);
const short = (value) => (value == null ? "–" : String(Number(value.toPrecision(3))));
const chance = (value) => (value == null ? "–" : value < 1e-15 ? "<1e-15" : value < 0.001 ? value.toExponential(0) : value.toFixed(3));
const whole = (value) => (value == null ? "–" : value.toLocaleString("en"));
const figures = (pairs) => pairs.map(([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, value)));
const swatch = (colour, name) => el("span", {}, el("i", { style: `background:${colour}` }), name);

function extent(values) {
  return values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);
}

function table(columns, rows, onclick) {
  const line = (row) =>
    el("tr", onclick ? { onclick: () => onclick(row) } : {}, Object.values(columns).map((cell) => el("td", {}, cell(row))));
  return el("table", {}, el("tr", {}, Object.keys(columns).map((name) => el("th", {}, name))), rows.map(line));
}

const RAMP = [[255, 247, 224], [253, 200, 120], [240, 125, 55], [190, 45, 50], [95, 12, 60]];

function rampColour(share) {
  const at = Math.min(Math.max(share, 0), 0.9999) * (RAMP.length - 1);
  const [from, to] = [RAMP[Math.floor(at)], RAMP[Math.floor(at) + 1]];
  return `rgb(${from.map((value, i) => Math.round(value + (to[i] - value) * (at % 1)))})`;
}

const rowName = (row) => (row < 26 ? "" : "A") + String.fromCharCode(65 + (row % 26));

function wellPlace(name) {
  const letters = name.slice(0, -2);
  return [letters.charCodeAt(letters.length - 1) - 65 + 26 * (letters.length - 1), Number(name.slice(-2)) - 1];
}

// Draws the rows and columns up to the last that is in use. `low` and `high` are the ends of the colour scale.
function heatMap(wells, value, [low, high], describe, onclick) {
  const places = wells.map((well) => wellPlace(well.Metadata_Well));
  const [rows, columns] = [0, 1].map((axis) => extent(places.map((place) => place[axis]))[1] + 1);
  const step = Math.min(56, 660 / columns);
  const centre = (index) => 24 + step * (index + 0.5);
  const svg = el("svg", { viewBox: `0 0 690 ${28 + step * rows}`, role: "img", "aria-label": "Plate heat map" });
  const every = step < 16 ? 2 : 1;
  for (let c = 0; c < columns; c += every) svg.append(el("text", { x: centre(c), y: 16 }, c + 1));
  for (let r = 0; r < rows; r += every) svg.append(el("text", { x: 11, y: centre(r) + 4 }, rowName(r)));
  wells.forEach((well, index) => {
    const [y, x] = places[index].map(centre);
    const known = value(well) != null;
    const share = (value(well) - low) / (high - low || 1);
    const look = {
      class: "well", "data-well": well.Metadata_Well, cx: x, cy: y, r: step * 0.43,
      fill: known ? rampColour(share) : well.status === "not_acquired" ? "white" : "#e4e7ec",
      stroke: well.hit ? "#1c2330" : "#c5cad3", "stroke-width": well.hit ? Math.max(1.2, step / 26) : 1,
      ...(well.artefact > 0 && { stroke: well.hit ? "#1c2330" : "#7d8797", "stroke-dasharray": step / 14 }),
    };
    svg.append(el("circle", onclick ? { ...look, onclick: () => onclick(well) } : look, el("title", {}, describe(well))));
    const failed = well.status === "failed" || (well.status === "empty" && well.fields === 0);
    const mark = failed ? "×" : well.toxic ? "†" : well.left_out ? "?" : { negative: "−", positive: "+" }[well.control];
    const style = `font-size:${step * 0.5}px;fill:${known && share > 0.55 ? "white" : "#1c2330"}`;
    if (mark) svg.append(el("text", { x, y: y + step * 0.17, style }, mark));
  });
  return svg;
}

function colourScale([low, high], format) {
  const ramp = `background:linear-gradient(90deg,${RAMP.map((colour) => `rgb(${colour})`)})`;
  return el("span", {}, format(low), el("i", { class: "ramp", style: ramp }), format(high));
}

// Axes with the given ticks, which are [value, label]. Returns the picture and the two scales.
function chart(xRange, yRange, xTicks, xTitle, yTitle, height = 210) {
  const x = (value) => 48 + ((value - xRange[0]) / (xRange[1] - xRange[0] || 1)) * 362;
  const y = (value) => height - 38 - ((value - yRange[0]) / (yRange[1] - yRange[0] || 1)) * (height - 50);
  const svg = el("svg", { viewBox: `0 0 420 ${height}` });
  const rough = (yRange[1] - yRange[0] || 1) / 4;
  const step = [1, 2, 5, 10].map((m) => m * 10 ** Math.floor(Math.log10(rough))).find((s) => s >= rough);
  for (let tick = Math.ceil(yRange[0] / step); tick * step <= yRange[1]; tick++) {
    svg.append(el("line", { x1: 48, x2: 410, y1: y(tick * step), y2: y(tick * step), stroke: tick ? "#e8ebf0" : "#aab1bd" }));
    svg.append(el("text", { x: 43, y: y(tick * step) + 4, style: "text-anchor:end" }, short(tick * step)));
  }
  for (const [value, label] of xTicks) svg.append(el("text", { x: x(value), y: height - 21 }, label));
  svg.append(el("text", { x: 229, y: height - 4 }, xTitle));
  svg.append(el("text", { transform: `translate(10 ${height / 2 - 14}) rotate(-90)` }, yTitle));
  return { svg, x, y };
}

"use strict";
// A plate as a grid of buttons, one a well, coloured by a measure.

const RAMP = [[255, 247, 224], [253, 200, 120], [240, 125, 55], [190, 45, 50], [95, 12, 60]];

function rampColour(share) {
  const position = Math.min(Math.max(share, 0), 0.9999) * (RAMP.length - 1);
  const from = RAMP[Math.floor(position)];
  const to = RAMP[Math.floor(position) + 1];
  return `rgb(${from.map((value, i) => Math.round(value + (to[i] - value) * (position % 1)))})`;
}

function colourScale([low, high], format) {
  const ramp = `background:linear-gradient(90deg,${RAMP.map((colour) => `rgb(${colour})`)})`;
  return el("span", {}, format(low), el("i", { class: "ramp", style: ramp }), format(high));
}

// Rows and columns count from 0. After row Z comes AA.
const rowName = (row) => (row < 26 ? "" : "A") + String.fromCharCode(65 + (row % 26));
const columnOf = (well) => Number(well.Metadata_Well.slice(-2)) - 1;

function rowOf(well) {
  const letters = well.Metadata_Well.slice(0, -2);
  return letters.charCodeAt(letters.length - 1) - 65 + 26 * (letters.length - 1);
}

// The grid's first row and column hold the labels.
const gridArea = (row, column) => `grid-area:${row + 2}/${column + 2}`;

function wellMark(well) {
  if (well.status === "failed" || (well.status === "empty" && well.fields === 0)) return "×";
  if (well.toxic) return "†";
  if (well.left_out) return "?";
  return { negative: "−", positive: "+" }[well.control];
}

// `share` is the well's place on the colour scale, from 0 to 1, or null.
function wellButton(well, share, description, onclick) {
  const blank = well.status === "not_acquired" ? "white" : "#e4e7ec";
  const mark = wellMark(well);
  // As SVG, the disc and its mark scale with the grid, and keep their colours in print.
  const disc = el("svg", { class: "well", viewBox: "-50 -50 100 100", fill: share == null ? blank : rampColour(share) },
    el("circle", { r: 43 }),
    mark && el("text", { y: 17 }, mark));
  return el("button", {
    class: [well.hit && "ringed", well.artefact > 0 && "artefact", share > 0.55 && "dark"].filter(Boolean).join(" "),
    style: gridArea(rowOf(well), columnOf(well)),
    title: description,
    "aria-label": description,
    "data-well": well.Metadata_Well,
    ...(onclick ? { onclick: () => onclick(well) } : { disabled: "" }),
  }, disc);
}

// Shows the rows and columns up to the last that is in use. `low` and `high` are the ends of the colour scale.
function plateMap(wells, value, [low, high], describe, onclick) {
  const rows = Math.max(...wells.map(rowOf)) + 1;
  const columns = Math.max(...wells.map(columnOf)) + 1;
  const labelEvery = columns > 24 ? 2 : 1;
  const labels = [];
  for (let column = 0; column < columns; column += labelEvery) {
    labels.push(el("span", { style: gridArea(-1, column) }, column + 1));
  }
  for (let row = 0; row < rows; row += labelEvery) {
    labels.push(el("span", { style: gridArea(row, -1) }, rowName(row)));
  }
  const buttons = wells.map((well) => {
    const share = value(well) == null ? null : (value(well) - low) / (high - low || 1);
    return wellButton(well, share, describe(well), onclick);
  });
  const grid = { class: "plate", style: `--columns:${columns}`, role: "group", "aria-label": "Plate heat map" };
  return el("div", grid, labels, buttons);
}

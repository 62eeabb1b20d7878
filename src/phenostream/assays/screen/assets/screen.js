// The screen's report: choosing a plate, a measure and a well, and searching the hits.

const MOST_ROWS = 300;
const CELLS_ACROSS = { well: 8, cluster: 12 };

function records({ columns, data }) {
  return data.map((row, index) => {
    const record = { index };
    columns.forEach((name, i) => (record[name] = row[i]));
    return record;
  });
}

const data = stored("data");
const { plates, curves } = data;
const wells = records(data.wells);
const treatments = records(data.treatments);
const ranked = wells.filter((well) => well.rank != null).sort((a, b) => a.rank - b.rank);
let chosen = ranked[0] || wells[0];

// Words

const times = (value) => (value == null ? "–" : `${Number(value.toPrecision(2))}×`);
const dose = (row) => (row.dose ? `${short(row.dose)} ${row.unit}`.trim() : "");
const given = (row) => [row.treatment || (row.control && `${row.control} control`), dose(row)].filter(Boolean).join(", ");
const finding = (row) => row.evidence || (row.reason || "").split(/[:;]/)[0].replace(/^(toxic|left out).*/, "");

function verdict(row) {
  const calls = [row.hit && "hit", row.toxic && "toxic", row.left_out && "left out"];
  return el("span", { class: "hit" }, calls.filter(Boolean).join(", "));
}

// The measures that can colour the plate. `range` turns the least and greatest values into the ends of the scale,
// so that a plate with no hits looks flat, and does not have its noise stretched over every colour.

const MEASURES = {
  effect: { title: "Effect", format: fixed, range: (least, most) => [0, Math.max(most, 0.5)] },
  outlier_fraction: { title: "Outlier fraction", format: percent, range: () => [0, 1] },
  cell_loss: { title: "Cell loss", format: percent, range: () => [0, 1] },
  cells: { title: "Cells", format: whole },
  focus: { title: "Focus", format: fixed },
  saturation: { title: "Saturation", format: (value) => `${short(100 * value)}%` },
};
for (const column of data.wells.columns.filter((name) => name.startsWith("fraction_"))) {
  MEASURES[column] = { title: `Share of ${column.slice("fraction_".length)}`, format: percent };
}
for (const [column, name] of Object.entries(data.folds)) {
  const range = (least, most) => [Math.min(least, 0.67), Math.max(most, 1.5)];
  MEASURES[column] = { title: `Change in ${name}`, format: times, range };
}

function colourRange(column) {
  const values = wells.map((well) => well[column]).filter((value) => value != null);
  const least = values.length ? values.reduce((a, b) => Math.min(a, b)) : 0;
  const most = values.length ? values.reduce((a, b) => Math.max(a, b)) : 1;
  return MEASURES[column].range?.(least, most) ?? [least, most];
}

// The plate

const PLATE_KEY = [
  "dark ring: hit", "† toxic", "− + controls", "? control left out", "× failed", "dashed ring: artefact",
  "grey: no value", "white: not acquired",
];

function choose(well) {
  const isOtherPlate = well.Metadata_Plate !== chosen.Metadata_Plate;
  chosen = well;
  if (isOtherPlate) {
    showPlate();
    showPlateQuality();
  }
  markChosen();
  showWell();
}

function showPlate() {
  $("plate").value = chosen.Metadata_Plate;
  const column = $("measure").value;
  const { title, format } = MEASURES[column];
  const range = colourRange(column);
  const describe = (well) => {
    const value = well[column] == null ? well.status : `${title} ${format(well[column])}`;
    return `${well.Metadata_Well} ${given(well)}\n${value}`;
  };
  const onPlate = wells.filter((well) => well.Metadata_Plate === chosen.Metadata_Plate);
  fill($("heatmap"), plateMap(onPlate, (well) => well[column], range, describe, choose));
  fill($("scale"), colourScale(range, format), PLATE_KEY.map((mark) => el("span", {}, mark)));
  markChosen();
}

function markChosen() {
  for (const button of $("heatmap").querySelectorAll("button")) {
    button.classList.toggle("chosen", button.dataset.well === chosen.Metadata_Well);
  }
}

// The chosen well

function cellStrip(title, picture) {
  if (!picture?.cells) return null;
  const style = `width:${(100 * picture.scores.length) / CELLS_ACROSS.well}%`;
  const scores = el("div", {}, picture.scores.map((score) => el("span", {}, fixed(score, 1))));
  return [el("h3", {}, title), el("div", { class: "cells", style }, el("img", { src: picture.cells, alt: title }), scores)];
}

function wellPictures(well) {
  const picture = stored(`well-${well.index}`);
  if (!picture) return well.status === "ok" && el("p", {}, "Only the best-ranked wells of a large screen have pictures.");
  const controls = stored(`controls-${well.Metadata_Plate}`);
  const zoom = (event) => event.target.classList.toggle("large");
  const channels = Object.entries(controls.legend).map(([name, colour]) => swatch(colour, name));
  const outlines = [swatch("#ffaa00", "outlier"), swatch("#aae1ff", "normal"), swatch("#6e6e6e", "not scored")];
  return el("div", {},
    el("img", { class: "field", src: picture.field, alt: `Field of well ${well.Metadata_Well}`, onclick: zoom }),
    el("p", { class: "key" }, channels, el("span", {}, "outlines:"), outlines, el("span", {}, picture.file)),
    cellStrip("Strangest cells, with their scores", picture),
    cellStrip("Typical negative controls", controls));
}

function wellFeatures(well) {
  if (!well.features) return null;
  const shifts = well.features.split("; ").map((text) => text.split(" "));
  return [
    el("h3", {}, "The features that differ most"),
    table({ Feature: ([name]) => name.replaceAll("_", " "), "Control SDs": ([, shift]) => shift }, shifts),
  ];
}

function wellFolds(well) {
  const folds = Object.entries(data.folds).filter(([column]) => well[column] != null);
  return folds.length > 0 && [
    el("h3", {}, "Its typical cell and density, against the controls"),
    el("dl", {}, figures(folds.map(([column, name]) => [name, times(well[column])]))),
  ];
}

function showWell() {
  const well = chosen;
  const interval = well.outlier_low == null ? "" : ` (${percent(well.outlier_low)}–${percent(well.outlier_high)})`;
  const warning = well.reason || (well.status === "ok" ? "" : well.status.replace("_", " "));
  fill($("well"),
    el("h2", {}, [well.place, given(well)].filter(Boolean).join(" · "), " ", verdict(well)),
    el("dl", {}, figures([
      ["Rank", whole(well.rank)],
      ["Effect", fixed(well.effect)],
      ["Outliers", percent(well.outlier_fraction) + interval],
      ["q", chance(well.q_value)],
      ["Cells", whole(well.cells)],
      ["Cell loss", percent(well.cell_loss)],
    ])),
    well.evidence && el("p", {}, el("b", {}, "A hit because of: "), well.evidence),
    warning && el("p", { class: "warning" }, warning),
    wellPictures(well),
    wellFeatures(well),
    wellFolds(well));
}

// Hits and dose curves, which share the search box

const searchText = () => $("filter").value.toLowerCase();

function bestWellOf(treatment) {
  return ranked.find((well) => ["control", "treatment", "dose", "unit"].every((name) => well[name] === treatment[name]));
}

function showHits() {
  if (!data.is_scored) return fill($("hits"), el("p", {}, "Nothing is ranked, since no plate was scored."));
  const isPooled = $("ranking").value === "Treatments";
  const text = searchText();
  const rows = (isPooled ? treatments : ranked).filter((row) => `${row.place ?? ""} ${given(row)}`.toLowerCase().includes(text));
  const names = isPooled
    ? { Treatment: given, "Hit wells": (row) => `${row.hit_wells} of ${row.wells}` }
    : { Well: (row) => row.place, Treatment: given };
  const columns = {
    Rank: (row) => row.rank,
    ...names,
    Effect: (row) => fixed(row.effect),
    Outliers: (row) => percent(row.outlier_fraction),
    "Cell loss": (row) => percent(row.cell_loss),
    q: (row) => el("span", { class: "number" }, chance(row.q_value)),
    "": verdict,
    Why: finding,
  };
  fill($("hits"),
    table(columns, rows.slice(0, MOST_ROWS), (row) => choose(isPooled ? bestWellOf(row) : row)),
    rows.length > MOST_ROWS && el("p", {}, `The first ${MOST_ROWS} of ${whole(rows.length)}. Search to find the others.`));
}

function showCurves() {
  const text = searchText();
  const found = curves.filter((curve) => curve.treatment.toLowerCase().includes(text));
  const shown = found.slice(0, data.most_curves);
  const choosePlace = (place) => choose(wells.find((well) => well.place === place));
  $("dose-section").hidden = !found.length;
  fill($("curves"), shown.map((curve) => chartFigure(curve.chart, choosePlace)));
  fill($("more-curves"),
    found.length > shown.length && `${shown.length} of ${whole(found.length)} curves. Search below to find the others.`);
}

// Clusters and quality control

function showClusters() {
  const clusters = records(data.clusters);
  $("cluster-section").hidden = !clusters.length;
  fill($("clusters"), clusters.map((cluster) => {
    const title = `Cluster ${cluster.cluster}`;
    const picture = stored(`cluster-${cluster.cluster}`);
    const style = picture && `width:${(100 * picture.count) / CELLS_ACROSS.cluster}%`;
    return el("div", {},
      el("h3", {}, `${title}: ${whole(cluster.cells)} cells, ${whole(cluster.in_controls)} of them in negative controls`),
      picture && el("div", { class: "cells", style }, el("img", { src: picture.cells, alt: title })),
      el("p", { class: "key" }, cluster.features.replaceAll("_", " ")),
      el("p", { class: "key" }, `Most in ${cluster.top_wells}`));
  }));
}

function showPlateTable() {
  fill($("plates"), table({
    Plate: (plate) => plate.plate,
    "Z′": (plate) => fixed(plate.z_prime),
    "Scored against": (plate) => plate.scored_against,
    "Control wells": (plate) => plate.control_wells,
    "Control outliers": (plate) => percent(plate.control_outlier_fraction),
    "Edge effect": (plate) => fixed(plate.edge_effect),
  }, plates));
}

function showPlateQuality() {
  const { plate, corrected, charts, constant_features } = plates.find((each) => each.plate === chosen.Metadata_Plate);
  const trendColumns = {
    Measure: (trend) => trend.measure,
    Pattern: (trend) => trend.pattern,
    "Across the plate": (trend) => times(trend.fold),
  };
  fill($("plate-quality"),
    corrected.length > 0 && [
      el("h3", {}, `Position effects that were corrected on ${plate}`),
      table(trendColumns, corrected),
    ],
    charts.length > 0 && [
      el("h3", {}, `Row and column effects that remain on ${plate}, among wells that are not hits`),
      el("div", { class: "charts" }, charts.map((name) => chartFigure(name))),
    ],
    constant_features.length > 0 && el("details", {},
      el("summary", {}, `Features dropped for having no spread (${whole(constant_features.length)})`),
      el("div", { class: "scroll" }, constant_features.join(", "))));
}

function start() {
  const option = (value, text = value) => el("option", { value }, text);
  fill($("plate"), plates.map(({ plate }) => option(plate)));
  fill($("measure"), Object.entries(MEASURES).map(([column, { title }]) => option(column, title)));
  fill($("ranking"), option("Wells"), treatments.length > 0 && option("Treatments"));
  $("plate").hidden = plates.length < 2;
  $("plate").onchange = () => choose([...ranked, ...wells].find((well) => well.Metadata_Plate === $("plate").value));
  $("measure").onchange = showPlate;
  $("ranking").onchange = showHits;
  $("filter").oninput = () => {
    showHits();
    showCurves();
  };
  showHits();
  showCurves();
  showClusters();
  showPlateTable();
  if (!chosen) return;
  showPlate();
  showPlateQuality();
  showWell();
}

start();

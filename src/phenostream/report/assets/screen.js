// The screen's report.

function stored(name) {
  const hex = [...new TextEncoder().encode(name)].map((byte) => byte.toString(16).padStart(2, "0")).join("");
  return $(`x${hex}`) && JSON.parse($(`x${hex}`).textContent);
}

const data = stored("data");
const records = ({ columns, data }) =>
  data.map((row, index) => ({ index, ...Object.fromEntries(columns.map((name, i) => [name, row[i]])) }));
const [wells, treatments, curves, problems] = [data.wells, data.treatments, data.curves, data.fields].map(records);
const { summary, settings } = data.run;
const plates = data.run.plates.filter((plate) => plate.shape);
const ranked = wells.filter((well) => well.rank != null).sort((a, b) => a.rank - b.rank);
const MOST_ROWS = 300;
const MOST_CURVES = 24;
const MEASURES = {
  effect: ["Effect", fixed], outlier_fraction: ["Outlier fraction", percent], cell_loss: ["Cell loss", percent],
  cells: ["Cells", whole], focus: ["Focus", fixed], saturation: ["Saturation", (value) => `${short(100 * value)}%`],
};
for (const name of data.wells.columns.filter((column) => column.startsWith("fraction_"))) {
  MEASURES[name] = [`Share of ${name.slice("fraction_".length)}`, percent];
}
const FOLDS = data.wells.columns.filter((column) => column.startsWith("fold_"));
const measureName = (column) =>
  column.slice("fold_".length).replace(/^(brightness|nuclear_ratio)_(.+)/, "$2 $1").replaceAll("_", " ");
const times = (value) => (value == null ? "–" : `${Number(value.toPrecision(2))}×`);
for (const column of FOLDS) MEASURES[column] = [`Change in ${measureName(column)}`, times];
const RESPONSES = { distance: "Distance (controls = 1)", cell_loss: "Share of cells lost" };
let chosen = ranked[0] || wells[0];

const dose = (row) => (row.dose ? `${short(row.dose)} ${row.unit}`.trim() : "");
const given = (row) => [row.treatment || (row.control && `${row.control} control`), dose(row)].filter(Boolean).join(", ");
const place = (well) => (plates.length > 1 ? `${well.Metadata_Plate} ` : "") + well.Metadata_Well;
const verdict = (row) => 
  el("span", { class: "hit" }, [row.hit && "hit", row.toxic && "toxic", row.left_out && "left out"].filter(Boolean).join(", "));
const finding = (row) => row.evidence || (row.reason || "").split(/[:;]/)[0].replace(/^(toxic|left out).*/, "");
const sameCondition = (a, b) => ["control", "treatment", "dose", "unit"].every((name) => a[name] === b[name]);

function choose(well) {
  const redraw = well.Metadata_Plate !== chosen.Metadata_Plate;
  chosen = well;
  if (redraw) showPlate();
  showWell();
}

function showPlate() {
  $("plate").value = chosen.Metadata_Plate;
  const measure = $("measure").value;
  const [title, format] = MEASURES[measure];
  const values = wells.map((well) => well[measure]).filter((value) => value != null);
  const [least, most] = values.length ? extent(values) : [0, 1];
  // A plate with no hits must look flat, not have its noise stretched over the whole scale.
  const range = { effect: [0, Math.max(most, 0.5)], outlier_fraction: [0, 1], cell_loss: [0, 1] }[measure] || [least, most];
  if (FOLDS.includes(measure)) range.splice(0, 2, Math.min(least, 0.67), Math.max(most, 1.5));
  const describe = (well) =>
    `${well.Metadata_Well} ${given(well)}\n${well[measure] == null ? well.status : `${title} ${format(well[measure])}`}`;
  const here = wells.filter((well) => well.Metadata_Plate === chosen.Metadata_Plate);
  fill($("heatmap"), heatMap(here, (well) => well[measure], range, describe, choose));
  const marks = ["dark ring: hit", "† toxic", "− + controls", "? control left out", "× failed", "dashed ring: artefact", "grey: no value", "white: not acquired"];
  fill($("scale"), colourScale(range, format), marks.map((mark) => el("span", {}, mark)));
  showQuality();
}

function cellStrip(title, picture) {
  if (!picture?.cells) return null;
  const style = `width:${picture.scores.length * 12.5}%`;
  const scores = el("div", {}, picture.scores.map((score) => el("span", {}, fixed(score, 1))));
  return [el("h3", {}, title), el("div", { class: "cells", style }, el("img", { src: picture.cells, alt: title }), scores)];
}

function showWell() {
  const well = chosen;
  document.querySelectorAll(".well").forEach((node) => node.classList.toggle("chosen", node.dataset.well === well.Metadata_Well));
  const picture = stored(`well-${well.index}`);
  const controls = stored(`controls-${well.Metadata_Plate}`);
  const interval = well.outlier_low == null ? "" : ` (${percent(well.outlier_low)}–${percent(well.outlier_high)})`;
  const shifts = well.features ? well.features.split("; ").map((text) => text.split(" ")) : [];
  const folds = FOLDS.filter((column) => well[column] != null);
  const zoom = (event) => event.target.classList.toggle("large");
  fill($("well"),
    el("h2", {}, [place(well), given(well)].filter(Boolean).join(" · "), " ", verdict(well)),
    el("dl", {}, figures([
      ["Rank", whole(well.rank)], ["Effect", fixed(well.effect)], ["Outliers", percent(well.outlier_fraction) + interval],
      ["q", chance(well.q_value)], ["Cells", whole(well.cells)], ["Cell loss", percent(well.cell_loss)],
    ])),
    well.evidence ? el("p", {}, el("b", {}, "A hit because of: "), well.evidence) : null,
    (well.reason || well.status !== "ok") && el("p", { class: "warning" }, well.reason || well.status.replace("_", " ")),
    picture ? [
      el("img", { class: "field", src: picture.field, alt: `Field of well ${well.Metadata_Well}`, onclick: zoom }),
      el("p", { class: "key" }, Object.entries(controls.legend).map(([name, colour]) => swatch(colour, name)),
        el("span", {}, "outlines:"), swatch("#ffaa00", "outlier"), swatch("#aae1ff", "normal"),
        swatch("#6e6e6e", "not scored"), el("span", {}, picture.file)),
    ] : well.status === "ok" && el("p", {}, "Only the best-ranked wells of a large screen have pictures."),
    cellStrip("Strangest cells, with their scores", picture),
    picture && cellStrip("Typical negative controls", controls),
    shifts.length > 0 && [
      el("h3", {}, "The features that differ most"),
      table({ Feature: ([name]) => name.replaceAll("_", " "), "Control SDs": ([, shift]) => shift }, shifts),
    ],
    folds.length > 0 && [
      el("h3", {}, "Its typical cell and density, against the controls"),
      el("dl", {}, figures(folds.map((column) => [measureName(column), times(well[column])]))),
    ]);
}

function showClusters() {
  const clusters = records(data.clusters);
  $("cluster-section").hidden = !clusters.length;
  fill($("clusters"), clusters.map((cluster) => {
    const [title, picture] = [`Cluster ${cluster.cluster}`, stored(`cluster-${cluster.cluster}`)];
    return el("div", {},
      el("h3", {}, `${title}: ${whole(cluster.cells)} cells, ${whole(cluster.in_controls)} of them in negative controls`),
      el("div", { class: "cells", style: `width:${100 * picture.count / 12}%` }, el("img", { src: picture.cells, alt: title })),
      el("p", { class: "key" }, cluster.features.replaceAll("_", " ")), el("p", { class: "key" }, `Most in ${cluster.top_wells}`));
  }));
}

function showHits() {
  const pooled = $("ranking").value === "Treatments";
  const words = $("filter").value.toLowerCase();
  const rows = (pooled ? treatments : ranked).filter((row) => `${pooled ? "" : place(row)} ${given(row)}`.toLowerCase().includes(words));
  const columns = {
    Rank: (row) => row.rank,
    ...(pooled ? { Treatment: given, "Hit wells": (row) => `${row.hit_wells} of ${row.wells}` } : { Well: place, Treatment: given }),
    Effect: (row) => fixed(row.effect), Outliers: (row) => percent(row.outlier_fraction),
    "Cell loss": (row) => percent(row.cell_loss), q: (row) => el("span", { class: "number" }, chance(row.q_value)), "": verdict, Why: finding,
  };
  fill($("hits"),
    summary.hits == null ? el("p", {}, "Nothing is ranked, since no plate was scored.") : table(columns, rows.slice(0, MOST_ROWS), (row) => choose(pooled ? ranked.find((well) => sameCondition(well, row)) : row)),
    rows.length > MOST_ROWS && el("p", {}, `The first ${MOST_ROWS} of ${whole(rows.length)}. Search to find the others.`));
  const shown = curves.filter((curve) => curve.treatment.toLowerCase().includes(words));
  shown.sort((a, b) => (a.ec50 ?? Infinity) - (b.ec50 ?? Infinity) || 0);
  $("dose-section").hidden = !shown.length;
  fill($("curves"), shown.slice(0, MOST_CURVES).map(doseCurve),
    shown.length > MOST_CURVES && el("p", {}, `${MOST_CURVES} of ${whole(shown.length)} curves. Search below to find the others.`));
}

function doseCurve(curve) {
  const dosed = ranked.filter((w) => w.treatment === curve.treatment && w.unit === curve.unit && w.dose > 0 && (w.q_value != null || w.toxic));
  const used = new Set(dosed.map((well) => well.Metadata_Plate));
  const zeros = ranked.filter((well) => well.control === "negative" && !well.left_out && used.has(well.Metadata_Plate)).slice(0, 200);
  const [first, last] = extent(dosed.map((well) => Math.log10(well.dose)));
  const gap = (last - first) / 6;
  const ofCounts = curve.response === "cell_loss";
  const isFitted = (well) => ofCounts || well.hit || !well.toxic;
  const fitted = [...zeros, ...dosed].filter(isFitted);
  const [low, high] = extent([...(ofCounts ? [0, 1] : [1, 1.5]), ...fitted.map((well) => well[curve.response])]);
  const decades = [];
  for (let power = Math.ceil(first - 0.05); power <= last; power++) decades.push([power, short(10 ** power)]);
  const ticks = decades.length > 1 ? decades : [first, last].map((at) => [at, short(10 ** at)]);
  const { svg, x, y } = chart([first - 1.3 * gap, last + 0.3 * gap], [low - high / 20, high * 1.15], [[first - gap, "0"], ...ticks],
    curve.unit ? `Dose (${curve.unit})` : "Dose", RESPONSES[curve.response] || `Change in ${measureName(curve.response)}`, 180);
  if (curve.ec50 != null) {
    const points = Array.from({ length: 61 }, (_, i) => first + ((last - first) * i) / 60).map((at) =>
      `${x(at)},${y(curve.bottom + (curve.top - curve.bottom) / (1 + (curve.ec50 / 10 ** at) ** curve.hill))}`);
    const middle = x(Math.log10(curve.ec50));
    svg.append(el("line", { x1: middle, x2: middle, y1: y(low), y2: y(high), stroke: "#aab1bd", "stroke-dasharray": 3 }));
    svg.append(el("path", { d: `M${points.join("L")}`, fill: "none", stroke: "#1c2330", "stroke-width": 1.5 }));
  }
  for (const well of [...zeros, ...dosed]) {
    const at = well.control === "negative" ? first - gap : Math.log10(well.dose);
    const colour = well.toxic ? "#1c2330" : well.hit ? "#d9541e" : "#7d8797";
    const look = { fill: colour, opacity: 0.75, cursor: "pointer", onclick: () => choose(well) };
    const name = el("title", {}, place(well));
    // A point above the curve would pass for a large response.
    svg.append(isFitted(well)
      ? el("circle", { ...look, cx: x(at), cy: y(well[curve.response]), r: 3.5 }, name)
      : el("text", { ...look, x: x(at), y: y(high * 1.06), style: "font-size:15px;fill:#1c2330" }, "†", name));
  }
  const range = `95% interval ${short(curve.ec50_low)} to ${curve.ec50_high == null ? "∞" : short(curve.ec50_high)}`;
  const caption = curve.ec50 == null ? curve.note : `EC50 ${`${short(curve.ec50)} ${curve.unit}`.trim()} (${range})`;
  const toxic = curve.toxic_from == null ? "" : `; toxic from ${dose({ ...curve, dose: curve.toxic_from })} (black)`;
  const unplaced = dosed.every(isFitted) ? "" : "; † toxic, and not on this scale";
  return el("figure", {}, el("figcaption", {}, el("b", {}, curve.treatment), ` ${caption}${toxic}${unplaced}`), svg);
}

function positionChart(effects, title) {
  const entries = Object.entries(effects);
  const reach = Math.max(0.25, ...entries.map(([, value]) => Math.abs(value)));
  const ticks = entries.map(([name], i) => [i, name]).filter(([i]) => i % Math.ceil(entries.length / 16) === 0);
  const { svg, x, y } = chart([-0.6, entries.length - 0.4], [-reach, reach], ticks, title, "Median effect", 150);
  const width = Math.min(24, (x(1) - x(0)) * 0.7);
  entries.forEach(([, value], i) => svg.append(el("rect", {
    x: x(i) - width / 2, width, y: Math.min(y(0), y(value)), height: Math.max(1, Math.abs(y(value) - y(0))), fill: "#6b83a8",
  })));
  return el("figure", {}, svg);
}

function showQuality() {
  const plate = plates.find((each) => each.plate === chosen.Metadata_Plate);
  const unused = Object.entries(data.run.unused);
  const listing = (title, count, content) =>
    count > 0 && el("details", {}, el("summary", {}, `${title} (${whole(count)})`), el("div", { class: "scroll" }, content));
  fill($("quality"),
    el("div", { class: "scroll" }, table({
      Plate: (p) => p.plate, "Z′": (p) => fixed(p.z_prime), "Scored against": (p) => p.scored_against,
      "Control wells": (p) => p.control_wells, "Control outliers": (p) => percent(p.control_outlier_fraction),
      "Edge effect": (p) => fixed(p.edge_effect),
    }, plates)),
    plate.corrected.length > 0 && [
      el("h3", {}, `Position effects that were corrected on ${plate.plate}`),
      table({ Measure: (each) => each.measure, Pattern: (each) => each.pattern, "Across the plate": (each) => times(each.fold) }, plate.corrected),
    ],
    el("h3", {}, `Row and column effects that remain on ${plate.plate}, among wells that are not hits`),
    el("div", { class: "charts" }, positionChart(plate.row_effects, "Row"), positionChart(plate.column_effects, "Column")),
    listing("Fields that are empty, failed, flagged or left out", data.problems,
      table({ Well: place, File: (field) => field.file, Why: (field) => field.reason }, problems)),
    listing("Features dropped for having no spread", plate.constant_features.length, plate.constant_features.join(", ")),
    listing("Files not used", unused.length, table({ File: ([file]) => file, Why: ([, why]) => why }, unused.slice(0, 500))));
}

function start() {
  const title = plates.length === 1 ? plates[0].plate : `${plates.length} plates`;
  $("title").textContent = title;
  document.title = `${title} · Phenostream screen`;
  fill($("figures"), figures([
    ["Hits", summary.hits == null ? "not scored" : `${whole(summary.hits)} of ${whole(wells.filter((well) => well.hit != null).length)} wells`],
    ["Toxic", whole(summary.toxic)], ["Cells", whole(summary.objects)],
    ["Fields", whole(summary.fields)], ["Fields left out", whole(summary.failed_fields + summary.qc_failed_fields)],
    [plates.length > 1 ? "Median Z′" : "Z′", fixed(summary.z_prime)],
  ]));
  const watching = data.run.origin.state && el("p", { class: "warning" }, "The folder is still being watched, so these results will change.");
  fill($("warnings"), watching || null, plates.filter((p) => p.note).slice(0, 20).map((p) => el("p", { class: "warning" }, `Plate ${p.plate}: ${p.note}.`)));
  const scored = plates.find((plate) => plate.scorer);
  if (scored) $("method").textContent =
    `Each cell's score is its distance (${scored.scorer}) from the negative controls. The cutoff makes outliers of ` +
    `${percent(scored.control_outliers)} of control cells that the fit did not see. Effect is a well's mean log2 score above the ` +
    `controls', so 1 is twice as far. A hit has q ≤ ${settings.fdr}, with wells as the replicates, and either at least twice the ` +
    "controls' share of outliers or a large change in its typical cell. A toxic well has lost most of its cells. All pictures of a plate share one brightness scale.";
  fill($("plate"), plates.map((plate) => el("option", { value: plate.plate }, plate.plate)));
  $("plate").hidden = plates.length < 2;
  fill($("measure"), Object.entries(MEASURES).map(([value, [name]]) => el("option", { value }, name)));
  fill($("ranking"), ["Wells", ...(treatments.length ? ["Treatments"] : [])].map((name) => el("option", {}, name)));
  $("plate").onchange = () => choose([...ranked, ...wells].find((well) => well.Metadata_Plate === $("plate").value));
  $("measure").onchange = () => { showPlate(); showWell(); };
  $("ranking").onchange = $("filter").oninput = showHits;
  showPlate();
  showWell();
  showHits();
  showClusters();
}

start();

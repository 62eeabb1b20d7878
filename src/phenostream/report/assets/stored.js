// The data and the charts that are stored in a report. Each is parsed only when it is asked for.

const storedBlocks = new Map(
  [...document.querySelectorAll("script[data-name]")].map((block) => [JSON.parse(block.dataset.name), block]),
);

function stored(name) {
  return storedBlocks.has(name) ? JSON.parse(storedBlocks.get(name).textContent) : null;
}

// Vega interprets the chart's expressions, since the page's policy lets no script be made from text.
async function drawInBrowser(spec) {
  if (!window.vegaEmbed) loadVega();
  const options = { ast: true, renderer: "none", actions: false, tooltip: false, defaultStyle: false };
  const { view, finalize } = await vegaEmbed(el("div"), spec, options);
  const svg = await view.toSVG();
  finalize();
  return svg;
}

function showChart(figure, svg, onMark) {
  // This is Vega's own output, in which all text is escaped.
  figure.innerHTML = svg;
  for (const mark of figure.querySelectorAll(".role-mark > [aria-label]")) {
    const description = mark.getAttribute("aria-label");
    if (!mark.querySelector("title")) mark.append(el("title", {}, description));
    if (onMark) onActivate(mark, () => onMark(description));
  }
}

const chartFigures = new Map();
let drawingQueue = Promise.resolve();

// Charts are drawn one at a time, so that typing stays quick, and not at all if they have since left the page.
function drawLater(figure, name, onMark) {
  drawingQueue = drawingQueue.then(async () => {
    await new Promise((resume) => setTimeout(resume));
    if (figure.isConnected && !figure.firstChild) showChart(figure, await drawInBrowser(stored(name).spec), onMark);
  }).catch(reportError);
}

// A figure that holds the chart, or soon will. `onMark` is called with the description of a mark that is clicked.
function chartFigure(chartName, onMark) {
  const name = `chart:${chartName}`;
  if (!chartFigures.has(name)) chartFigures.set(name, el("figure", { "aria-label": chartName }));
  const figure = chartFigures.get(name);
  if (figure.firstChild) return figure;
  const { svg } = stored(name);
  if (svg) showChart(figure, svg, onMark);
  else drawLater(figure, name, onMark);
  return figure;
}

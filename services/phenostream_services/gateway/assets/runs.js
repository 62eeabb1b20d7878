"use strict";
// Lists a project's runs, and shows one plate filling in. The token stays in this tab.

let chosen = { run: null, plate: "" };
const drawn = {};

async function get(path) {
  const response = await fetch(`v1/${path}`, { headers: { Authorization: `Bearer ${sessionStorage.token}` } });
  if (!response.ok) throw new Error((await response.json()).detail);
  return response;
}

// Redrawing what has not changed would close an open menu and lose the focus.
function whenChanged(name, value, draw) {
  if (drawn[name] === JSON.stringify(value)) return;
  drawn[name] = JSON.stringify(value);
  draw();
}

function say(node, text) {
  node.hidden = !text;
  node.textContent = text;
}

async function download(run, name) {
  const href = URL.createObjectURL(await (await get(`runs/${run.id}/results/${name}`)).blob());
  el("a", { href, download: name.split("/").pop() }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

function showPlate(plate) {
  const wells = plate.wells.map((well) => ({ ...well, Metadata_Well: well.well }));
  const range = [0, Math.max(0.5, ...wells.map((well) => well.effect ?? 0))];
  const describe = (well) => `${well.well} ${well.treatment}\n` +
    (well.effect == null ? well.status : `effect ${fixed(well.effect)}, ${percent(well.outlier_fraction)} outliers`);
  fill($("heatmap"), wells.length > 0 && plateMap(wells, (well) => well.effect, range, describe));
  const kind = plate.provisional ? "Provisional effect; grey: not scored yet" : "Final effect; dark ring: hit; † toxic";
  fill($("scale"), wells.length > 0 && [colourScale(range, fixed), el("span", {}, `${kind}; white: not acquired`)]);
  say($("note"), plate.note);
  whenChanged("plates", plate.plates, () => fill($("plate"), plate.plates.map((value) => el("option", { value }, value))));
  $("plate").value = plate.plate;
  $("plate").hidden = plate.plates.length < 2;
}

function showRun(run) {
  $("name").textContent = run.name || run.id;
  const counts = [["State", run.state], ["Fields done", `${whole(run.ended)} of ${whole(run.accepted)}`], ["Failed", whole(run.failed)]];
  fill($("counts"), figures(run.reason ? [...counts, ["Reason", run.reason]] : counts));
  const button = (name) => el("button", { onclick: () => download(run, name).catch((error) => say($("problem"), error.message)) }, name);
  fill($("results"), run.results.map(button));
}

async function refresh() {
  if (!sessionStorage.token || document.hidden) return;
  try {
    const { runs } = await (await get("runs")).json();
    whenChanged("runs", runs, () => fill($("runs"), !runs.length ? "No runs yet." : table({
      Run: (run) => run.name || run.id.slice(0, 8), Assay: (run) => run.assay, State: (run) => run.state,
      Fields: (run) => `${run.ended}/${run.accepted}`, Started: (run) => new Date(1000 * run.created).toLocaleString(),
    }, runs, (run) => { chosen = { run: run.id, plate: "" }; refresh(); })));
    const run = runs.find((each) => each.id === chosen.run) || runs[0];
    [$("runs").hidden, $("run").hidden] = [false, !run];
    if (run) {
      const path = `runs/${run.id}/plate?plate=${encodeURIComponent(run.id === chosen.run ? chosen.plate : "")}`;
      const plate = run.assay === "screen" ? await (await get(path)).json() : { wells: [], plates: [], note: "" };
      whenChanged("run", run, () => showRun(run));
      whenChanged("plate", plate, () => showPlate(plate));
      $("plate").onchange = () => { chosen = { run: run.id, plate: $("plate").value }; refresh(); };
    }
    say($("problem"), "");
  } catch (error) {
    say($("problem"), error.message);
  }
}

$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  sessionStorage.token = $("token").value.trim();
  $("token").value = "";
  $("runs").hidden = $("run").hidden = true;
  refresh();
};

(async function loop() {
  await refresh();
  setTimeout(loop, 1000);
})();

"use strict";
// Uploading a specimen's pictures, and reviewing results. The token stays in this tab.

const MOST_PICTURES = 12;
let [shown, approvals] = [null, []];

async function call(path, body) {
  const isJson = body && !(body instanceof FormData);
  const headers = { Authorization: `Bearer ${sessionStorage.token}`, ...(isJson && { "Content-Type": "application/json" }) };
  const response = await fetch(`v1/${path}`, { method: body ? "POST" : "GET", headers, body: isJson ? JSON.stringify(body) : body });
  if (!response.ok) throw new Error((await response.json()).detail);
  return response;
}

const json = async (...request) => (await call(...request)).json();

async function trying(action) {
  try {
    $("problem").hidden = true;
    await action();
  } catch (error) {
    [$("problem").hidden, $("problem").textContent] = [false, error.message];
  }
}

function onSubmit(id, action) {
  $(id).onsubmit = (event) => {
    event.preventDefault();
    trying(action);
  };
}

async function picture(record, index) {
  const bytes = new Uint8Array(await (await call(`cases/${record.id}/votes/${index}`)).arrayBuffer());
  const src = `data:image/jpeg;base64,${btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""))}`;
  return el("figure", {}, el("img", { src, alt: `Picture ${index + 1}` }));
}

async function showCase(id) {
  const { case: record, deliveries, legend } = await json(`cases/${id}`);
  const { finding } = (shown = record);
  $("case").hidden = false;
  fill($("result"),
    el("h2", {}, `${record.call} (${record.status})`),
    el("p", { class: "warning" }, record.use),
    el("dl", {}, figures([["Accession", record.accession], ["Order", record.order], ["Patient", record.patient]])),
    el("p", {}, `The model gave ${finding.call}: ${finding.reason || `${percent(finding.confidence)} confident, from ${finding.patches} patches`}.`),
    record.reviewer && el("p", {}, `Reviewed by ${record.reviewer}. ${record.note}`),
    deliveries.map((each) => el("p", each.state === "rejected" ? { class: "warning" } : {}, `Version ${each.version} to ${each.destination}: ${each.state} ${each.detail}`)));
  [$("call").value, $("remark").value] = [record.call, record.note];
  fill($("classes"), [...record.model.classes, "inconclusive"].map((value) => el("option", { value })));
  fill($("legend"), legend.map((each) => swatch(each.colour, each.name)));
  fill($("pictures"));
  const pictures = await Promise.all(record.pictures.slice(0, MOST_PICTURES).map((_, index) => picture(record, index)));
  if (shown === record) fill($("pictures"), pictures);
}

async function showCases() {
  const { cases } = await json("cases");
  fill($("cases"), !cases.length ? "None yet." : table({
    Accession: (each) => each.accession, Result: (each) => each.call, Status: (each) => each.status,
    Received: (each) => new Date(1000 * each.received).toLocaleString(),
  }, cases, (each) => trying(() => showCase(each.id))));
}

function showProtocol() {
  const model = approvals.find((each) => each.digest === $("model").value);
  $("protocol").textContent = model ? `For ${model.preparation}, imaged at ${model.magnification}.` : "No model is approved yet.";
}

async function start() {
  $("main").hidden = $("case").hidden = true;
  approvals = (await json("approvals")).approvals.filter((each) => !each.withdrawn);
  fill($("model"), approvals.map((each) => el("option", { value: each.digest }, `${each.name} ${each.digest.slice(0, 8)}`)));
  showProtocol();
  await showCases();
  $("main").hidden = false;
}

onSubmit("sign-in", () => {
  [sessionStorage.token, $("token").value] = [$("token").value.trim(), ""];
  return start();
});
onSubmit("upload", async () => {
  $("case").hidden = $("send").disabled = true;
  try {
    const record = await json("identify", new FormData($("upload")));
    $("upload").querySelectorAll("input").forEach((input) => { input.value = ""; });
    await Promise.all([showCase(record.id), showCases()]);
  } finally {
    $("send").disabled = false;
  }
});
onSubmit("review", async () => {
  await call(`cases/${shown.id}/review`, { call: $("call").value, note: $("remark").value, version: shown.version });
  await Promise.all([showCase(shown.id), showCases()]);
});
$("model").onchange = showProtocol;
if (sessionStorage.token) trying(start);

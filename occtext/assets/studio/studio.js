// The server holds the takes. This page asks for them, and shows them as they arrive.

import { markOn, showBox } from "./marking.js";

const POLL_MILLISECONDS = 200;
const STAGES = { waiting: "Waiting", drawing: "Drawing", failed: "Failed", done: "" };

const byId = (id) => document.getElementById(id);
const form = byId("form");
const fields = form.elements;

let takes = [];
let chosen = null; // the id of the take on the stage
let awaited = []; // of the newest takes, the first to be done goes on the stage
let errand = ""; // what the server is being asked, if that takes a while
let polling = null;
let posterWords = {}; // kept while a picture of one's own is in use

async function call(path, body) {
  let reply;
  try {
    reply = await fetch(path, body === undefined ? {} : { method: "POST", body });
  } catch {
    throw { faults: { form: "The studio does not answer. Start it again, and open the link that it prints." } };
  }
  if (reply.ok) return reply.json();
  throw reply.status === 422 ? await reply.json() : { faults: { form: await reply.text() } };
}

async function attempt(status, work) {
  showFaults({});
  byId("status").textContent = errand = status;
  try {
    await work();
  } catch (error) {
    showFaults(error.faults ?? { form: String(error) });
  }
  errand = "";
  await refresh();
}

function showFaults(faults) {
  for (const line of document.querySelectorAll(".fault")) {
    const name = line.id.replace("-fault", "");
    line.textContent = faults[name] ?? "";
    fields[name]?.setAttribute("aria-invalid", name in faults);
    if (name in faults) {
      line.closest("details")?.setAttribute("open", "");
      line.scrollIntoView({ block: "nearest" });
    }
  }
}

function formValues() {
  const inUse = [...fields].filter((field) => field.name && !field.closest(".has-own .for-poster"));
  return { ...Object.fromEntries(inUse.map((field) => [field.name, field.value])), title: byId("own-name").title };
}

function fill(values) {
  for (const [name, value] of Object.entries(values)) {
    if (fields[name]) fields[name].value = value;
  }
  if ("image" in values) {
    document.body.classList.toggle("has-own", Boolean(values.image));
    byId("forget-own").hidden = !values.image;
    byId("own-name").title = values.title ?? "";
    byId("own-name").textContent = values.title || "or drop one anywhere";
  }
  showBox(byId("box"), fields.at.value.split(",").map(parseFloat));
}

function ask() {
  return attempt("Checking…", async () => {
    const body = JSON.stringify({ values: formValues(), count: byId("count").value });
    awaited = (await call("/takes", body)).ids;
  });
}

async function askInstead() {
  await attempt("", () => call("/stop", ""));
  await ask();
}

async function useOwn(file) {
  if (!file) return;
  let isRead = false;
  await attempt(`Reading ${file.name}…`, async () => {
    const { key, size } = await call(`/artworks?name=${encodeURIComponent(file.name)}`, file);
    await call("/stop", "");
    if (!fields.image.value) posterWords = { text: fields.text.value, scene: fields.scene.value };
    fill({ image: key, title: `${file.name}, ${size.join(" × ")}`, text: "", scene: "", at: "" });
    choose(null);
    byId("shown").src = `/artworks/${key}`;
    isRead = true;
  });
  if (isRead) await ask();
}

async function refresh() {
  clearTimeout(polling);
  let state;
  try {
    state = await call("/takes");
  } catch (error) {
    byId("status").textContent = "";
    return showFaults(error.faults);
  }
  takes = state.takes;
  const arrived = takes.filter((take) => awaited.includes(take.id));
  const first = arrived.find((take) => take.state === "done");
  if (first) choose(first);
  else if (arrived.length && arrived.every((take) => take.state === "failed")) choose(arrived[0]);
  showTakes();

  const left = takes.filter((take) => ["waiting", "drawing"].includes(take.state)).length;
  const progress = state.is_loading ? "Loading the model…" : left ? `${left} to go` : "";
  byId("status").textContent = errand || progress || "Drag on the picture to mark where the object goes";
  byId("stop").disabled = !left;
  clearTimeout(polling);
  if (progress) polling = setTimeout(refresh, POLL_MILLISECONDS);
}

function showTakes() {
  const list = byId("takes");
  for (const item of [...list.children]) {
    if (!takes.some((take) => item.id === `take-${take.id}`)) item.remove();
  }
  for (const take of takes) {
    const item = byId(`take-${take.id}`) ?? newItem(take.id);
    const [image, label, bar] = item.firstElementChild.children;
    item.dataset.state = take.state;
    item.firstElementChild.setAttribute("aria-pressed", take.id === chosen);
    label.textContent = take.state === "drawing" && take.share_done === 1 ? "Cutting out" : STAGES[take.state];
    label.hidden = take.state === "done";
    bar.hidden = ["done", "failed"].includes(take.state);
    bar.value = take.share_done;
    if (take.state === "done" && image.hidden) {
      Object.assign(image, { src: `/takes/${take.id}/preview`, alt: take.name, hidden: false });
    }
  }
}

function newItem(id) {
  const item = byId("take").content.firstElementChild.cloneNode(true);
  item.id = `take-${id}`;
  item.firstElementChild.addEventListener("click", () => {
    const take = takes.find((each) => each.id === id);
    if (!["done", "failed"].includes(take.state)) return;
    fill(take.values);
    showFaults({});
    choose(take);
    showTakes();
  });
  byId("takes").append(item);
  byId("takes").scrollLeft = byId("takes").scrollWidth;
  return item;
}

function choose(take) {
  awaited = [];
  if (take?.state === "failed") return showFaults({ form: take.error });
  chosen = take?.id;
  byId("result").inert = !take;
  if (!take) return;
  byId("shown").src = `/takes/${take.id}/preview`;
  byId("png").href = `/takes/${take.id}/png`;
  byId("psd").href = `/takes/${take.id}/psd`;
  byId("command").textContent = take.command;
  byId("copy").textContent = "Copy command";
  byId("notes").textContent = take.notes.map((note) => `Note: ${note}.`).join(" ");
}

function listen() {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    ask();
  });
  fields.text.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    ask();
  });
  fields.place.addEventListener("change", () => fill({ at: "" }));
  fields.at.addEventListener("input", () => fill({ place: "" }));
  byId("stop").addEventListener("click", () => attempt("", () => call("/stop", "")));
  byId("reseed").addEventListener("click", () => {
    fill({ seeds: (Number(fields.seeds.value) || 0) + 1 });
    askInstead();
  });
  byId("copy").addEventListener("click", async () => {
    await navigator.clipboard.writeText(byId("command").textContent);
    byId("copy").textContent = "Copied";
  });

  byId("shown").addEventListener("load", ({ target }) => {
    byId("canvas").style.setProperty("--aspect", target.naturalWidth / target.naturalHeight);
    byId("canvas").hidden = false;
  });
  markOn(byId("canvas"), byId("box"), (box) => {
    fill({ place: "", at: box.map((value) => Number(value.toFixed(3))).join(",") });
    askInstead();
  });

  byId("file").addEventListener("change", ({ target }) => {
    useOwn(target.files[0]);
    target.value = ""; // or the same file, once edited, could not be chosen again
  });
  byId("forget-own").addEventListener("click", () => {
    fill({ image: "", at: "", ...posterWords });
    askInstead();
  });
  document.addEventListener("paste", (event) => useOwn(event.clipboardData.files[0]));
  for (const kind of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(kind, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      document.body.classList.toggle("is-dropping", kind === "dragover");
      if (kind === "drop") useOwn(event.dataTransfer.files[0]);
    });
  }
}

async function start() {
  for (const field of form.querySelectorAll("[name]:not([type=hidden])")) {
    const line = Object.assign(document.createElement("p"), { id: `${field.name}-fault`, className: "fault" });
    line.role = "alert";
    field.setAttribute("aria-describedby", line.id);
    field.after(line);
  }
  const setup = await call("/setup");
  byId("model").textContent = setup.model;
  byId("knows").textContent = setup.knows && `About ${setup.model}: ${setup.knows}`;
  fields.place.append(...setup.places.map((place) => new Option(place)));
  posterWords = { text: setup.example.text, scene: setup.example.scene };
  choose(null);
  listen();

  const earlier = (await call("/takes")).takes;
  fill(earlier.at(-1)?.values ?? setup.example);
  awaited = earlier.slice(-1).map((take) => take.id);
  await (earlier.length ? refresh() : ask());
}

start();

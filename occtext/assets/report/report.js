const byId = (id) => document.getElementById(id);
const { methods, scenarios, facts, samples } = JSON.parse(byId("data").textContent);
const [controls, grid, more, viewer] = ["controls", "pictures", "more", "viewer"].map(byId);
const prompts = new Map(scenarios);
const PAGE = 24;
const MAPS = ["text map", "band", "object map", "mask"];

// Strings become text nodes, so nothing that a user or a reader wrote is ever parsed as markup.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const reason = (sample) => (sample.status === "ok" ? sample.failure : sample.status);
const rowOf = (sample) => `${sample.scenario}, seed ${sample.seed}`;
const nameOf = (sample) => `${sample.method}: ${rowOf(sample)}`;
const address = (path) => path.split("/").map(encodeURIComponent).join("/");
const picture = (path, properties) => element("img", { loading: "lazy", src: address(path), ...properties });
const spelled = (value) => {
  if (typeof value === "boolean") return value ? "yes" : "no";
  return typeof value === "number" ? value.toFixed(2) : value;
};

// The address holds the whole view. The controls, the grid and the viewer only show it, so they cannot disagree.

const view = () => new URLSearchParams(location.hash.slice(1));

function changed(changes) {
  const next = view();
  for (const [name, values] of Object.entries(changes)) {
    next.delete(name);
    for (const value of [values ?? []].flat()) next.append(name, value);
  }
  return `#${next}`;
}

function go(changes, state = null) {
  history.pushState(state, "", changed(changes));
  show();
}

function amend(changes) {
  history.replaceState(history.state, "", changed(changes));
  show();
}

let drawn = null;

function show() {
  const current = view();
  setControls(current);
  const gridView = changed({ picture: null });
  if (gridView !== drawn) drawGrid(Number(current.get("rows")) || PAGE);
  drawn = gridView;
  drawViewer(samples.find((sample) => sample.image && nameOf(sample) === current.get("picture")));
}

// The controls

const methodBoxes = methods.map((value) => element("input", { type: "checkbox", name: "method", value }));
const shownMethods = () => methodBoxes.filter((box) => box.checked).map((box) => box.value);

function setControls(current) {
  for (const select of [controls.seed, controls.failure]) {
    select.value = current.get(select.name);
    if (select.selectedIndex < 0) select.selectedIndex = 0;
  }
  for (const box of [controls.boxes, controls.maps]) box.checked = current.get(box.name) !== "off";
  const hidden = new Set(current.getAll("hide"));
  for (const box of methodBoxes) box.checked = !hidden.has(box.value);
}

function changesBy(control) {
  if (control.name === "method") return { hide: methodBoxes.filter((box) => !box.checked).map((box) => box.value) };
  if (control.name === "failure") return { failure: control.value, seed: "all", rows: null };
  if (control.name === "seed") return { seed: control.value, rows: null };
  return { [control.name]: control.checked ? null : "off" };
}

// The grid

function box(className, [x0, y0, x1, y1]) {
  const style = `left:${100 * x0}%;top:${100 * y0}%;width:${100 * (x1 - x0)}%;height:${100 * (y1 - y0)}%`;
  return element("i", { className, style });
}

function frame(sample) {
  const { overlay } = sample;
  const names = controls.boxes.checked ? ["region", "lettering", "occluder"].filter((name) => overlay[name]) : [];
  const boxes = names.map((name) => box(name, overlay[name]));
  return element("div", { className: "frame" }, picture(sample.image, { alt: nameOf(sample) }), ...boxes);
}

function thumbnail(sample) {
  const link = element("a", { href: address(sample.image) }, frame(sample));
  if (sample.overlay.maps && controls.maps.checked) link.append(picture(sample.overlay.maps, { className: "maps" }));
  link.onclick = (event) => {
    if (event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    go({ picture: nameOf(sample) }, "opened from the grid");
  };
  return link;
}

function figure(sample) {
  const metrics = ["text_sim", "occ_align"].filter((name) => sample[name] !== null);
  const figures = metrics.map((name) => `${name} ${spelled(sample[name])}`);
  const lines = [sample.read !== null && `read “${sample.read}”`, ...figures, reason(sample), sample.error];
  const node = element("figure", { className: reason(sample) ? "failed" : "" });
  if (sample.image) node.append(thumbnail(sample));
  node.append(element("figcaption", {}, lines.filter(Boolean).join("\n")));
  return node;
}

function wantedSamples() {
  const seed = controls.seed.value;
  const failure = controls.failure.value;
  const columns = new Set(shownMethods());
  return samples
    .filter((sample) => columns.has(sample.method))
    .filter((sample) => seed === "all" || sample.seed === seed)
    .filter((sample) => !failure || (failure === "*" ? reason(sample) : reason(sample) === failure));
}

function drawGrid(limit) {
  const columns = shownMethods();
  const groups = Map.groupBy(wantedSamples(), rowOf);
  const rows = [...groups].slice(0, limit).map(([title, group]) => {
    const cells = columns.map((name) => element("td", {}, ...group.filter((s) => s.method === name).map(figure)));
    const prompt = prompts.get(group[0].scenario);
    return element("tr", {}, element("th", {}, title, element("small", { title: prompt }, prompt)), ...cells);
  });
  const header = element("tr", {}, ...["", ...columns].map((name) => element("th", {}, name)));
  grid.replaceChildren(element("thead", {}, header), element("tbody", {}, ...rows));
  byId("gallery").style.setProperty("--columns", Math.max(columns.length, 1));
  byId("nothing").hidden = groups.size > 0;
  more.hidden = groups.size <= limit;
  more.onclick = () => amend({ rows: limit + PAGE });
}

// The viewer

// The maps stand side by side in one file, and each panel shows its quarter.
function mapPanels(path) {
  const panels = MAPS.map((name, index) => {
    const strip = picture(path, { className: "maps", style: `margin-left:${-100 * index}%` });
    return element("figure", {}, strip, element("figcaption", {}, name));
  });
  return element("div", { className: "panels" }, ...panels);
}

function factList(sample) {
  const known = [...facts, ["failure", "Failure"], ["error", "Error"]].filter(([name]) => sample[name] !== null);
  const items = known.flatMap(([name, title]) => [element("dt", {}, title), element("dd", {}, spelled(sample[name]))]);
  return element("dl", {}, ...items);
}

function stepThroughRow(sample, step) {
  const row = wantedSamples().filter((other) => other.image && rowOf(other) === rowOf(sample));
  if (row.length) amend({ picture: nameOf(row.at((row.indexOf(sample) + step) % row.length)) });
}

function drawViewer(sample) {
  if (!sample) return viewer.close();
  const buttons = [
    element("button", { onclick: () => stepThroughRow(sample, -1) }, "← Previous method"),
    element("button", { onclick: () => stepThroughRow(sample, 1) }, "Next method →"),
    element("button", { onclick: () => viewer.close() }, "Close"),
  ];
  const title = element("h2", {}, nameOf(sample));
  const aside = element("aside", {}, element("nav", {}, ...buttons), title, prompts.get(sample.scenario));
  aside.append(factList(sample));
  if (sample.overlay.maps) aside.append(mapPanels(sample.overlay.maps));
  viewer.replaceChildren(frame(sample), aside);
  const image = viewer.querySelector(".frame img");
  image.onload = () => viewer.style.setProperty("--ratio", image.naturalWidth / image.naturalHeight);
  viewer.onkeydown = ({ key, altKey }) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    if (step && !altKey) stepThroughRow(sample, step);
  };
  viewer.showModal();
  viewer.focus();
}

viewer.onclose = () => {
  if (viewer.open || !view().has("picture")) return;
  if (history.state) history.back();
  else amend({ picture: null });
};

const options = (values) => [...new Set(values)].map((value) => new Option(value, value));
controls.seed.append(...options([...samples.map((sample) => sample.seed), "all"]));
controls.failure.append(...options(samples.map(reason).filter(Boolean)));
byId("methods").append(...methodBoxes.map((box) => element("label", {}, box, " ", box.value)));
controls.onchange = ({ target }) => go(changesBy(target));
controls.all.onclick = () => go({ hide: null });
controls.none.onclick = () => go({ hide: methods });
new ResizeObserver(() => grid.style.setProperty("--controls-height", `${controls.offsetHeight}px`)).observe(controls);
window.onpopstate = window.onpageshow = show;
show();

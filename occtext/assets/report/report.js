const { methods, scenarios, samples } = JSON.parse(document.getElementById("data").textContent);
const [controls, grid, more] = ["controls", "pictures", "more"].map((id) => document.getElementById(id));
const prompts = new Map(scenarios);
const PAGE = 24;
let shown = PAGE;

// Strings become text nodes, so nothing that a user or a reader wrote is ever parsed as markup.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const reason = (sample) => (sample.status === "ok" ? sample.failure : sample.status);
const picture = (path, className) => element("img", { src: encodeURI(path), loading: "lazy", className });

function box(className, [x0, y0, x1, y1]) {
  const style = `left:${100 * x0}%;top:${100 * y0}%;width:${100 * (x1 - x0)}%;height:${100 * (y1 - y0)}%`;
  return element("i", { className, style });
}

function figure(sample) {
  const { overlay } = sample;
  const parts = [];
  if (sample.image) {
    const names = controls.boxes.checked ? ["region", "lettering", "occluder"].filter((name) => overlay[name]) : [];
    const boxes = names.map((name) => box(name, overlay[name]));
    parts.push(element("div", { className: "frame" }, picture(sample.image, ""), ...boxes));
  }
  if (overlay.maps && controls.maps.checked) parts.push(picture(overlay.maps, "maps"));
  const figures = ["text_sim", "occ_align"].filter((m) => sample[m] !== null).map((m) => `${m} ${sample[m].toFixed(2)}`);
  const lines = [sample.read !== null && `read “${sample.read}”`, figures.join(", "), reason(sample), sample.error];
  const caption = element("figcaption", {}, lines.filter(Boolean).join("\n"));
  return element("figure", { className: reason(sample) ? "failed" : "" }, ...parts, caption);
}

function wanted(sample) {
  const [seed, failure] = [controls.seed.value, controls.failure.value];
  if (seed !== "all" && `${sample.seed}` !== seed) return false;
  return !failure || (failure === "*" ? reason(sample) : reason(sample) === failure);
}

function draw() {
  const groups = new Map();
  for (const sample of samples.filter(wanted)) {
    const key = `${sample.scenario}, seed ${sample.seed}`;
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(sample);
  }
  const rows = [...groups].slice(0, shown).map(([title, group]) => {
    const cells = methods.map((name) => element("td", {}, ...group.filter((s) => s.method === name).map(figure)));
    const heading = element("th", {}, title, element("small", {}, prompts.get(group[0].scenario)));
    return element("tr", {}, heading, ...cells);
  });
  grid.replaceChildren(element("tr", {}, ...["", ...methods].map((name) => element("th", {}, name))), ...rows);
  more.hidden = groups.size <= shown;
}

const options = (values) => [...new Set(values)].map((value) => new Option(value));
controls.seed.append(...options([...samples.map((sample) => sample.seed), "all"]));
controls.failure.append(...options(samples.map(reason).filter(Boolean)));
controls.failure.onchange = () => (controls.seed.value = "all");
controls.onchange = () => ((shown = PAGE), draw());
more.onclick = () => ((shown += PAGE), draw());
draw();

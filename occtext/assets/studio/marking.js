// Dragging a box on the picture. A box is [x0, y0, x1, y1], as fractions.

const SMALLEST_DRAG = 0.02;
const BOX_OF_A_CLICK = 0.36; // of the picture's shorter side

const within = (value) => Math.min(1, Math.max(0, value));

export function showBox(element, box) {
  element.hidden = box.length !== 4 || box.some((value) => value !== within(value));
  const [x0, y0, x1, y1] = box;
  element.style.inset = [y0, 1 - x1, 1 - y1, x0].map((share) => `${100 * share}%`).join(" ");
}

export function markOn(canvas, element, onMarked) {
  let start = null;

  function pointOf(event) {
    const { left, top, width, height } = canvas.getBoundingClientRect();
    return [within((event.clientX - left) / width), within((event.clientY - top) / height)];
  }

  function draggedTo(event) {
    const [x, y] = pointOf(event);
    return [Math.min(start[0], x), Math.min(start[1], y), Math.max(start[0], x), Math.max(start[1], y)];
  }

  function about(point) {
    const sides = [canvas.clientWidth, canvas.clientHeight];
    const sizes = sides.map((side) => (BOX_OF_A_CLICK * Math.min(...sides)) / side);
    const low = point.map((centre, axis) => Math.min(within(centre - sizes[axis] / 2), 1 - sizes[axis]));
    return [...low, low[0] + sizes[0], low[1] + sizes[1]];
  }

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    start = pointOf(event);
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => start && showBox(element, draggedTo(event)));
  canvas.addEventListener("pointercancel", () => (start = null));
  canvas.addEventListener("pointerup", (event) => {
    if (!start) return;
    const box = draggedTo(event);
    const isClick = Math.min(box[2] - box[0], box[3] - box[1]) < SMALLEST_DRAG;
    onMarked(isClick ? about(start) : box);
    start = null;
  });
}

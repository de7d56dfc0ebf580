// Measuring in a plane by dragging. A finger scrolls the page instead.
import { shape } from "./dom.js";

/** `fieldMm` gives the side of what the picture shows now. */
export function attachRuler(picture, fieldMm) {
  const overlay = picture.querySelector("svg");
  const pointOf = (event) => {
    const box = picture.getBoundingClientRect();
    return [100 * (event.clientX - box.left) / box.width, 100 * (event.clientY - box.top) / box.height];
  };
  let start = null;
  picture.onpointerdown = (event) => {
    if (event.pointerType === "touch" || event.button !== 0 || !fieldMm()) return;
    overlay.querySelector(".ruler")?.remove();
    picture.setPointerCapture(event.pointerId);
    start = pointOf(event);
  };
  picture.onpointermove = (event) => {
    if (!start) return;
    const end = pointOf(event);
    const lengthMm = Math.hypot(end[0] - start[0], end[1] - start[1]) * fieldMm() / 100;
    const label = shape("text", { x: 85, y: 5 }, `${lengthMm.toFixed(1)} mm`);
    overlay.querySelector(".ruler")?.remove();
    overlay.append(shape("g", { class: "ruler" }, shape("path", { d: `M${start}L${end}` }), label));
  };
  picture.onlostpointercapture = () => {
    start = null;
  };
}

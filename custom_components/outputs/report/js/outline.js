// A finding's outline in a slice: the one place that knows its shape.
import { shape } from "./dom.js";
import { offsetMm } from "./slices.js";

/** Where its sphere cuts the slice, or is widest in the slab. The picture is 100 units across. */
export function outlineIn({ crop, center, plane, slice, diameterMm }, slabMm) {
  const away = Math.max(0, Math.abs(offsetMm(crop, center, plane, slice)) - slabMm / 2);
  const squared = (diameterMm / 2) ** 2 - away ** 2;
  if (squared <= 0) return [];
  return [shape("circle", { class: "outline", cx: 50, cy: 50, r: Math.sqrt(squared) * 100 / crop.field_mm })];
}

// What is chosen on the page. Every change goes through update(), which redraws all of it, so that its parts agree.
import { settings } from "./data.js";

export const DEFAULTS = { view: "scans", threshold: settings.threshold, filter: "", review: "", truth: "", sort: "" };

export const state = {
  ...DEFAULTS,
  scan: null,
  entryId: "",
  softTissue: false,
  mip: false,
  outline: true,
};

let redraw = () => {};

export function onUpdate(listener) {
  redraw = listener;
}

export function update(change = {}) {
  Object.assign(state, change);
  redraw();
}

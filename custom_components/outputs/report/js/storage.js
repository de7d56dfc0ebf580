// Keeping progress in the browser. All pages on a disk share one store, so each key begins with its run.
import { settings } from "./data.js";
import { byId } from "./dom.js";

const PREFIX = `nodule-review:${settings.run}:`;
const cache = new Map();
let storeFailed = false;

export function stored(name) {
  if (!cache.has(name)) cache.set(name, guarded(() => JSON.parse(localStorage.getItem(PREFIX + name))));
  return cache.get(name);
}

/** A value of null removes it. */
export function store(name, value) {
  cache.set(name, value);
  const key = PREFIX + name;
  guarded(() => value === null ? localStorage.removeItem(key) : localStorage.setItem(key, JSON.stringify(value)));
}

function guarded(action) {
  try {
    return action();
  } catch {
    storeFailed = true;
    byId("storage").textContent = "This browser does not keep your progress. Save the decisions before you leave.";
    return null;
  }
}

/** Takes up what another tab of this report has stored, so that neither overwrites the other. */
export function watchStorage(changed) {
  addEventListener("storage", (event) => {
    if (!event.key?.startsWith(PREFIX)) return;
    cache.delete(event.key.slice(PREFIX.length));
    changed();
  });
  addEventListener("beforeunload", (event) => {
    const hasUnsaved = [...cache].some(([name, value]) => name.startsWith("unsaved:") && value);
    if (storeFailed && hasUnsaved) event.preventDefault();
  });
}

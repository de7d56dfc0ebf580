// Making elements. Strings only ever become text nodes, so no id or note is read as markup.

/** @returns {any} */
export function byId(id) {
  return document.getElementById(id);
}

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function shape(tag, attributes = {}, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

export function paragraph(text, className = "") {
  return text ? element("p", { className }, text) : "";
}

/** Text in the colour of its first word or words, such as "false positive". */
export function coloured(text) {
  return element("span", { className: text.replaceAll(" ", "-") }, text);
}

/** Replaces the children. Focus among them passes to the one of the same name, or else to the one that is open. */
export function rebuild(container, ...children) {
  const focused = container.contains(document.activeElement) ? document.activeElement : null;
  container.replaceChildren(...children);
  if (!focused) return;
  const name = focused.getAttribute("name");
  const heir = container.querySelector(name ? `[name="${name}"]` : "[tabindex='0']");
  (heir ?? byId("pane")).focus({ preventScroll: true });
}

/** Scrolls the container alone, and no more than it takes. */
export function reveal(container, child, topMargin = 0) {
  if (!child) return;
  const outer = container.getBoundingClientRect();
  const inner = child.getBoundingClientRect();
  const above = inner.top - outer.top - topMargin;
  container.scrollTop += above < 0 ? above : Math.max(0, inner.bottom - outer.top - container.clientHeight);
}

/** Leaves alone a field that already says so, and with it the caret. */
export function setValue(input, value) {
  if (input.value !== String(value)) input.value = value;
}

export function announce(text) {
  byId("status").textContent = text;
}

export function download(name, type, text) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function clamp(value, low, high) {
  return Math.min(Math.max(value, low), high);
}

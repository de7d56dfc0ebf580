"use strict";
const PAGE_ROWS = 100;
const SIDES = { R: "right lung", L: "left lung" };
const byId = (id) => document.getElementById(id);
const blocks = (kind) => [...document.querySelectorAll(`script.${kind}`)];
const settings = JSON.parse(blocks("settings")[0].textContent);
const scans = blocks("scan").map((block) => ({ ...JSON.parse(block.textContent), pictures: block.nextElementSibling }));
const state = { threshold: settings.threshold, view: "scans", page: 0, sort: {}, scan: null, finding: null };

// Strings only ever become text nodes, so nothing from a header or a file name is read as markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// What the slider lets through, and the labelled nodules that none of it hits.
function entries(scan) {
  const shown = scan.findings.filter((finding) => finding.score >= state.threshold);
  const missed = scan.labelled.filter((_, nodule) => !shown.some((finding) => finding.nodules_hit.includes(nodule)));
  return [...shown, ...missed];
}
const count = (list, verdict) => list.filter((entry) => entry.verdict === verdict).length;
const found = (list) => list.length - count(list, "missed");
const fixed = (digits) => (value) => (value === null ? "" : value.toFixed(digits));
const scoreOf = (entry) => (entry.verdict === "missed" && !entry.score ? null : entry.score);
const withTruth = (...columns) => (settings.score ? columns : []);
const shortId = (id) => (id.length > 18 ? `\u2026${id.slice(-14)}` : id);

const idColumns = [
  ["Scan", (row) => row.scan.seriesuid, shortId],
  ...(scans.some((scan) => scan.patient_id) ? [["Patient ID", (row) => row.scan.patient_id]] : []),
];
const views = {
  scans: {
    rows: (scan) => [{ scan, list: entries(scan) }],
    firstSort: "Top score",
    columns: [
      ...idColumns,
      ["Status", (row) => row.scan.status],
      ["Findings", (row) => (row.scan.status === "ok" ? found(row.list) : null)],
      ["Top score", (row) => row.scan.findings[0]?.score ?? null, fixed(3)],
      ...withTruth(
        ["Hits", (row) => row.scan.labelled.length - count(row.list, "missed")],
        ["Missed", (row) => count(row.list, "missed")],
        ["False", (row) => count(row.list, "false positive")],
      ),
      ["Note", (row) => row.scan.message],
    ],
  },
  findings: {
    rows: (scan) => entries(scan).map((finding) => ({ scan, finding })),
    firstSort: "Score",
    columns: [
      ...idColumns,
      ["Score", (row) => scoreOf(row.finding), fixed(3)],
      ["Diameter (mm)", (row) => row.finding.diameter_mm, fixed(1)],
      ["Likely lobe", (row) => row.finding.estimated_lobe, (lobe) => SIDES[lobe] ?? lobe],
      ["Series", (row) => row.scan.series_number],
      ["Image", (row) => row.finding.image_number],
      ...withTruth(["Truth", (row) => row.finding.verdict]),
    ],
  },
};

function sortedRows(view, sort) {
  const wanted = byId("filter").value.trim().toLowerCase();
  const matches = (scan) => `${scan.seriesuid} ${scan.patient_id} ${scan.status} ${scan.message}`.toLowerCase().includes(wanted);
  const value = view.columns.find(([name]) => name === sort.name)[1];
  const { compare } = new Intl.Collator("en", { numeric: true });
  return scans.filter(matches).flatMap(view.rows).sort((one, other) => {
    const [a, b] = [value(one), value(other)];
    if (a === null || b === null) return (a === null) - (b === null);
    return sort.direction * (typeof a === "string" ? compare(a, b) : a - b);
  });
}

function table(view) {
  const sort = (state.sort[state.view] ??= { name: view.firstSort, direction: -1 });
  const rows = sortedRows(view, sort);
  const pages = Math.max(1, Math.ceil(rows.length / PAGE_ROWS));
  state.page = Math.min(state.page, pages - 1);
  state.scan ??= rows[0]?.scan;
  byId("pages").hidden = pages === 1;
  byId("page").textContent = `Page ${state.page + 1} of ${pages}`;
  byId("previous").disabled = state.page === 0;
  byId("next").disabled = state.page === pages - 1;

  const heads = view.columns.map(([name]) => {
    const onclick = () => {
      Object.assign(sort, { name, direction: sort.name === name ? -sort.direction : 1 });
      update({ page: 0 });
    };
    const ariaSort = sort.name !== name ? "none" : sort.direction > 0 ? "ascending" : "descending";
    return element("th", { ariaSort }, element("button", { onclick }, name));
  });
  const lines = rows.slice(state.page * PAGE_ROWS, (state.page + 1) * PAGE_ROWS).map((row) => {
    const cells = view.columns.map(([, value, format = (plain) => plain]) =>
      element("td", { title: value(row) ?? "" }, String(format(value(row)) ?? "")));
    const onclick = () => update({ scan: row.scan, finding: row.finding });
    const open = row.scan === state.scan && (!row.finding || row.finding === state.finding);
    const className = `${open ? "open" : ""} ${row.scan.status}`;
    return element("tr", { className, tabIndex: 0, onclick, onkeydown: (key) => key.key === "Enter" && onclick() }, ...cells);
  });
  return element("table", {}, element("thead", {}, element("tr", {}, ...heads)), element("tbody", {}, ...lines));
}

function card(scan, entry, picture) {
  const cited = [
    SIDES[entry.estimated_lobe] ?? (entry.estimated_lobe && `likely ${entry.estimated_lobe} (estimate)`),
    entry.image_number !== null && `${scan.series_number === null ? "" : `series ${scan.series_number}, `}image ${entry.image_number}`,
    `LPS ${entry.center_lps_mm.map(fixed(1)).join(", ")} mm`,
  ];
  const score = scoreOf(entry) === null ? "no candidate" : `score ${entry.score.toFixed(3)}`;
  const planes = ["Axial", "Coronal", "Sagittal"].map((name) => element("span", {}, name));
  return element("article", { className: entry === state.finding ? "open" : "" },
    element("p", { className: "figure" }, `${entry.diameter_mm.toFixed(1)} mm, ${score} `,
      element("span", { className: entry.verdict.split(" ")[0] }, entry.verdict)),
    element("p", { className: "aside" }, cited.filter(Boolean).join(" \u00b7 ")),
    ...(picture
      ? [element("div", { className: "planes" }, ...planes), element("img", { src: `data:image/webp;base64,${picture}`, alt: "Three planes through the finding" })]
      : [element("p", { className: "aside" }, "This low-ranked candidate has no picture.")]));
}

function detail(scan) {
  if (!scan) return [];
  const pictures = JSON.parse(scan.pictures.textContent);
  const pictureOf = (entry) => pictures.findings[scan.findings.indexOf(entry)] ?? pictures.labelled[scan.labelled.indexOf(entry)];
  const list = entries(scan);
  const note = scan.status === "ok" ? scan.message : `Not searched (${scan.status}): ${scan.message}`;
  return [
    element("h2", {}, scan.seriesuid),
    element("p", { className: scan.status === "failed" ? "failed" : "note" }, note),
    scan.status === "ok" && !found(list) ? element("p", {}, "No candidate reaches this score.") : "",
    ...list.map((entry) => card(scan, entry, pictureOf(entry))),
  ];
}

function summary() {
  const all = scans.flatMap(entries);
  const withStatus = (status) => scans.filter((scan) => scan.status === status).length;
  const noted = scans.filter((scan) => scan.status === "ok" && scan.message).length;
  let text = `${found(all)} findings in ${withStatus("ok")} searched scans (${noted} with a note); ${withStatus("failed")} failed, ${withStatus("skipped")} skipped.`;
  if (settings.score) {
    const labelled = scans.reduce((sum, scan) => sum + scan.labelled.length, 0);
    text += ` Of ${labelled} labelled nodules, ${labelled - count(all, "missed")} hit and ${count(all, "missed")} missed; ${count(all, "false positive")} false positives.`;
    if (settings.score.cpm !== null) text += ` CPM ${settings.score.cpm.toFixed(3)}.`;
  }
  return text;
}

function update(change) {
  const before = state.scan;
  Object.assign(state, change);
  byId("level").textContent = state.threshold.toFixed(2);
  byId("summary").textContent = summary();
  for (const view of ["scans", "findings", "score"]) byId(`show-${view}`).ariaPressed = String(view === state.view);
  byId("pages").hidden = true;
  const plot = () => element("img", { src: `data:image/png;base64,${settings.plot}`, alt: "FROC curve" });
  byId("list").replaceChildren(state.view === "score" ? plot() : table(views[state.view]));
  byId("detail").replaceChildren(...detail(state.scan));
  if (state.scan !== before) byId("detail").scrollTop = 0;
  if (change.finding) document.querySelector("article.open")?.scrollIntoView({ block: "start" });
}

Object.assign(byId("threshold"), { min: settings.lowest, value: settings.threshold });
byId("threshold").oninput = (event) => update({ threshold: Number(event.target.value) });
byId("filter").oninput = () => update({ page: 0 });
byId("previous").onclick = () => update({ page: state.page - 1 });
byId("next").onclick = () => update({ page: state.page + 1 });
byId("model").textContent = settings.model;
byId("show-score").hidden = !settings.score;
for (const view of ["scans", "findings", "score"]) byId(`show-${view}`).onclick = () => update({ view, page: 0 });
update({});

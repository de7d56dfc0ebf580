// One scan of a batch as a report of its own, which holds nothing of any other scan and no decision.
import { settings } from "./data.js";
import { announce, byId, download, element } from "./dom.js";
import { pictures } from "./pictures.js";
import { state } from "./state.js";
import { asFileName } from "./words.js";

// Taken as the script starts, before anything is drawn.
const BLANK_PAGE = byId("app").outerHTML + byId("sheet").outerHTML;

function dataBlock(className, content) {
  const text = JSON.stringify(content).replaceAll("<", "\\u003c");
  return element("script", { type: "application/json", className }, text).outerHTML;
}

/** It keeps the run's id, so the decisions that come back load here. */
export function sendScan() {
  const { scan } = state;
  if (pictures.status !== "ready") return announce("This scan's pictures are not loaded.");
  const body = [
    BLANK_PAGE,
    scan.block.outerHTML,
    dataBlock("pictures", pictures.content),
    dataBlock("settings", { ...settings, score: null }),
    byId("program").outerHTML,
  ];
  const page = `<!DOCTYPE html>\n<html lang="en">${document.head.outerHTML}<body>${body.join("\n")}</body></html>\n`;
  download(`report-${asFileName(scan.seriesuid)}.html`, "text/html", page);
  announce("Saved this scan as one file among this browser's downloads. It is not anonymised.");
}

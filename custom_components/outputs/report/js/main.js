// Starts the page. page.py joins all these modules into one, so no two may declare the same name.
import { startAddress } from "./address.js";
import { drawControls, rescueFocus, startControls } from "./controls.js";
import { drawForm, startForm } from "./form.js";
import { startKeys } from "./keys.js";
import { settleListing } from "./listing.js";
import { drawPane } from "./pane.js";
import { followOpenScan } from "./pictures.js";
import { startPrinting } from "./printing.js";
import { onUpdate, update } from "./state.js";
import { watchStorage } from "./storage.js";
import { drawList } from "./table.js";
import { drawViewer, startViewer } from "./viewer.js";

onUpdate(() => {
  const focused = document.activeElement;
  settleListing();
  followOpenScan();
  drawControls();
  drawList();
  drawViewer();
  drawForm();
  drawPane();
  rescueFocus(focused);
});
startControls();
startViewer();
startForm();
startKeys();
startPrinting();
watchStorage(update);
startAddress();

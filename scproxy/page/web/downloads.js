// What can be kept of a live run: its scenario, a part of that, the clean route, and the page itself.

import { act, address } from "page/connection.js";
import { byId, download, toast } from "page/dom.js";
import { reportText } from "page/saving.js";
import { settings } from "page/settings.js";
import { hasContent, hasHandMoved, isRecordPage, state } from "page/state.js";
import { watch } from "page/watching.js";
import { short } from "page/wording.js";

async function downloadScenario(name, query = "") {
  const response = await fetch(`${address("scenario")}${query}`);
  if (response.ok) download(`${name}.json`, await response.blob());
  else toast(await response.text());
}

function downloadPart() {
  const [start, end] = state.zoom.map((t) => short(Math.max(t, 0), 3));
  downloadScenario(`${state.run.download_name}-${start}-to-${end}`, `&start=${start}&end=${end}`);
}

async function downloadRoute() {
  const answer = state.run.ending ?? (await act("route"));
  if (answer) download(`${state.run.download_name}.route`, answer.route);
}

function hasRoute() {
  if (state.run.ending) return Boolean(state.run.ending.route);
  return hasHandMoved() && !state.isCutOff;
}

function show() {
  const hasValues = settings.channels.some((name) => state.run.layers[0]?.channels[name]);
  const hasScenario = hasValues && !state.isCutOff;
  byId("downloads").hidden = !settings.live || !hasContent();
  byId("download-scenario").disabled = !hasScenario;
  byId("download-part").disabled = !hasScenario || !state.zoom;
  byId("download-route").hidden = !isRecordPage();
  byId("download-route").disabled = !hasRoute();
}

byId("download-scenario").onclick = () => downloadScenario(state.run.download_name);
byId("download-part").onclick = downloadPart;
byId("download-route").onclick = downloadRoute;
byId("save-report").onclick = async () => download(`${state.run.download_name}.html`, await reportText());

watch(["run", "status", "window"], show);

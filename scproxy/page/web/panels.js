// The frame around the map and the charts: the legend, the tabs and the summary.

import { byId, definitions, element, rebuild } from "page/dom.js";
import { settings } from "page/settings.js";
import { hasContent, state } from "page/state.js";
import { changed, watch } from "page/watching.js";

const tabs = [...byId("tabs").children];
const [eventsTab, , summaryTab] = tabs;

function selectTab(chosen) {
  for (const tab of tabs) {
    tab.ariaSelected = tab === chosen;
    tab.tabIndex = tab === chosen ? 0 : -1;
    byId(tab.getAttribute("aria-controls")).hidden = tab !== chosen;
  }
  changed("filter");
}

function moveBetweenTabs(event) {
  const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (!direction) return;
  event.preventDefault();
  const next = tabs.at((tabs.indexOf(event.currentTarget) + direction) % tabs.length);
  selectTab(next);
  next.focus();
}

function legendButton(layer) {
  const isShown = () => !state.hiddenLayers.has(layer.label);
  const swatch = element("i", { className: layer.keyframes ? `${layer.colour} keyframes` : layer.colour });
  const button = element(
    "button",
    { type: "button", className: "quiet", title: "Show or hide", ariaPressed: isShown() },
    swatch,
    element("span", {}, layer.label),
  );
  button.onclick = () => {
    if (isShown()) state.hiddenLayers.add(layer.label);
    else state.hiddenLayers.delete(layer.label);
    button.ariaPressed = isShown();
    changed("run");
  };
  return button;
}

function summarySection({ title, rows, notices }) {
  const facts = element("dl", {}, ...definitions(rows));
  const warnings = notices.map((notice) => element("p", { className: "warning" }, notice));
  return element("section", {}, element("h2", {}, title), facts, ...warnings);
}

function showRun() {
  const { layers, summaries, events } = state.run;
  const isReportOpening = !settings.live && hasContent() && !byId("summary").hasChildNodes();
  if (isReportOpening && events.length === 0) selectTab(summaryTab);
  const labels = layers.map((layer) => layer.label);
  rebuild(byId("legend"), labels, () => (layers.length > 1 ? layers.map(legendButton) : []));
  rebuild(byId("summary"), summaries, () => summaries.map(summarySection));
}

for (const tab of tabs) {
  tab.onclick = () => selectTab(tab);
  tab.onkeydown = moveBetweenTabs;
}
selectTab(eventsTab);

byId("enlarge").onclick = ({ currentTarget: button }) => {
  button.ariaPressed = button.ariaPressed !== "true";
};

watch(["run"], showRun);

// The controls of a live run. Each is one action of `ctl`, so none depends on what the page last heard.

import { act, actAndFollow } from "page/connection.js";
import { byId, element, onSubmit, rebuild, setText, toast } from "page/dom.js";
import { icon } from "page/icons.js";
import { clickedPlace, map, reveal } from "page/map.js";
import { pathOf } from "page/path.js";
import { remember, remembered } from "page/settings.js";
import { hasContent, isRecording, isRecordPage, state } from "page/state.js";
import { watch } from "page/watching.js";

const ways = [...document.getElementsByName("way")];
const way = () => ways.find((radio) => radio.checked).value;
const exactly = ([lat, lng]) => `${lat.toFixed(7)},${lng.toFixed(7)}`;

/** Until the hand has moved it, the phone is wherever a client has put it. */
function hasPosition() {
  const { hand } = state.status;
  return hand ? hand.lat !== null : state.run.layers.some(pathOf);
}

/** A travel waits for those before it, so that each click is the next corner. */
async function moveTo(target) {
  if (way() === "travel" && hasPosition()) return actAndFollow("then", `travel ${target} ${byId("pace").value}`);
  // A phone that is nowhere yet can only be some way from the marked place.
  const isFromMark = state.marked && !hasPosition() && target.includes("@");
  const status = await actAndFollow("goto", isFromMark ? `${exactly(state.marked.place)} ${target}` : target);
  if (status) reveal([status.hand.lat, status.hand.lng]);
  return status;
}

async function undo() {
  const status = await actAndFollow("undo");
  if (status) toast(`Took back “${status.hand.undone}”`);
}

/** Empties a field for the next text, and gives its text back if `use` fails with it. */
async function take(id, use) {
  const field = byId(id);
  const text = field.value;
  field.value = "";
  const worked = await use(text);
  if (!worked && !field.value) field.value = text;
}

function faultButton(name) {
  const onclick = () => act(state.status.faults[name].active ? "stop" : "start", name);
  const properties = { type: "button", className: "fault-switch", value: name, onclick };
  return element("button", properties, icon("fault"), element("span", {}, name));
}

function showFaults({ faults }) {
  const names = Object.keys(faults);
  byId("fault-group").hidden = names.length === 0;
  rebuild(byId("faults"), names, () => names.map(faultButton));
  for (const button of byId("faults").children) button.ariaPressed = faults[button.value].active;
}

function whatClickDoes(hand) {
  if (!hasPosition()) return "start there";
  if (way() === "goto") return "jump there";
  return hand?.ahead.length > 0 ? "add the next corner" : "travel there";
}

function showHand({ hand }) {
  byId("halt").disabled = !hand?.doing;
  byId("undo").disabled = !hand?.undo;
  byId("undo").title = hand?.undo ? `Take back “${hand.undo}” (Ctrl+Z)` : "";
  byId("pace").disabled = way() !== "travel";
  byId("lose").disabled = !hasPosition();
  byId("lose").classList.toggle("on", Boolean(hand?.lost));
  setText(byId("lose").lastChild, hand?.lost ? "Recover" : "Lose signal");
  byId("accuracy").disabled = !hasPosition();
  if (document.activeElement !== byId("accuracy")) byId("accuracy").value = hand?.accuracy_m ?? "";
  setText(byId("map-hint"), `Click the map to ${whatClickDoes(hand)}`);
}

/** The form that asks where the test begins. Beside a marked place it is smaller, and leaves the map to be clicked. */
function showBeginning() {
  const form = byId("begin");
  const wasHidden = form.hidden;
  const isNowhere = isRecording() && hasContent() && !hasPosition();
  form.hidden = !isNowhere || state.isMarking || (state.hasStreets && !state.marked);
  form.classList.toggle("beside-mark", Boolean(state.marked));
  byId("first-place").placeholder = state.marked ? "300m@90" : "latitude, longitude";
  if (wasHidden && !form.hidden) byId("first-place").focus();
}

function showAiming() {
  // A blank map with nothing on it gives a click nothing to aim at.
  const hasLandmarks = isRecording() && Boolean(hasPosition() || state.hasStreets || state.marked);
  const canAim = hasLandmarks && !state.isMarking && !state.isCutOff;
  byId("map-hint").hidden = !canAim;
  byId("map").classList.toggle("aiming", canAim || state.isMarking);
}

function show() {
  document.body.classList.toggle("driving", isRecordPage());
  byId("desk").hidden = !state.status;
  byId("desk").inert = state.isCutOff;
  byId("drive").hidden = !isRecording();
  byId("signal").hidden = !isRecording();
  showBeginning();
  showAiming();
  const notice = state.status?.hand?.notice ?? "";
  byId("hand-notice").hidden = !notice;
  setText(byId("hand-notice"), notice);
  if (state.status) showFaults(state.status);
  if (isRecording()) showHand(state.status);
}

map.on("click", (click) => {
  const isSecondOfDoubleClick = click.originalEvent.detail > 1;
  if (!byId("map-hint").hidden && !isSecondOfDoubleClick) moveTo(exactly(clickedPlace(click)));
});

onSubmit("going", () => take("target", moveTo));
onSubmit("begin", () => take("first-place", moveTo));
onSubmit("noting", () => take("note", (text) => act("note", text)));
onSubmit("pacing", () => byId("pace").blur());
onSubmit("signal", () => byId("accuracy").blur());
byId("cities").onclick = ({ target }) => {
  if (target.value) moveTo(target.value);
};
byId("pace").onchange = ({ target }) => {
  // With no travel ahead, the speed is only for the next click.
  if (state.status.hand?.ahead.length > 0) actAndFollow("pace", target.value);
};
byId("halt").onclick = () => actAndFollow("halt");
byId("undo").onclick = undo;
byId("lose").onclick = () => actAndFollow(state.status.hand?.lost ? "recover" : "lose");
byId("accuracy").onchange = ({ target }) => actAndFollow("accuracy", target.value);
byId("drive").oninput = () => {
  remember("drive", { way: way(), pace: byId("pace").value });
  show();
};

const kept = remembered("drive");
if (kept) {
  ways.find((radio) => radio.value === kept.way).checked = true;
  byId("pace").value = kept.pace;
}

watch(["status", "run", "marked"], show);

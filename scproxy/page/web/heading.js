// The top of the page: what is running, how each target is doing, and how the run ended.

import { byId, element, rebuild, setText } from "page/dom.js";
import { settings } from "page/settings.js";
import { isRecording, isReplaying, state } from "page/state.js";
import { watch } from "page/watching.js";
import { counted, duration, joined } from "page/wording.js";

const EXIT_INTERRUPTED = 130;
const STARTING = ["opening", "connecting"];
const STATE_WORDS = { opening: "connecting", detached: "detached by a fault", waiting: "waiting to reconnect" };

function linkTrouble({ state: linkState, overdue, error }) {
  if (linkState === "connected") return overdue ? "a reply is overdue" : null;
  const words = STATE_WORDS[linkState] ?? linkState;
  return error ? `${words}: ${error}` : words;
}

function agentTrouble({ state: agentState, outage_s: seconds, error }) {
  if (agentState === "answering") return null;
  const lasting = `for ${duration(Math.round(seconds) || 1)}`;
  return agentState === "hanging" ? `no reply ${lasting}` : `no connection ${lasting}: ${error}`;
}

/** What is wrong with a target now, if anything. The status of a live run knows it before the recording does. */
function troubleOf(target) {
  if (isRecording()) return agentTrouble(state.status.target);
  const link = state.status?.targets.find(({ name }) => name === target.name);
  return link ? linkTrouble(link) : target.trouble;
}

/** A refusal fails a replay for good. A recording goes on, and only the present counts. */
function isFailing(target) {
  const isRefusing = state.run.is_replay ? target.refusal : target.is_refusing;
  return Boolean(troubleOf(target) || target.failure || isRefusing);
}

function targetLine(target) {
  const trouble = troubleOf(target);
  const failure = !trouble?.startsWith("failed") && target.failure;
  const connected = isReplaying() && !trouble && "connected";
  const text = joined(target.tally, target.refusal, failure, trouble, connected);
  return { name: target.name, text, isBad: isFailing(target) };
}

function targetItem({ name, text, isBad }) {
  return element("li", { className: isBad ? "bad" : "" }, element("strong", {}, name), " ", text);
}

function showTargets() {
  const lines = state.run.targets.map(targetLine);
  byId("targets").hidden = lines.length === 0;
  rebuild(byId("targets"), lines, () => lines.map(targetItem));
}

function endingWords({ exit_code: code, cause }) {
  if (code === null) {
    return { badge: "Killed", tone: "bad", news: "scproxy was killed, or crashed. This is all that it had written." };
  }
  if (code === EXIT_INTERRUPTED) {
    return { badge: "Interrupted", tone: "bad", news: "The replay was interrupted before its end." };
  }
  if (code !== 0) {
    const failed = `The ${state.run.is_replay ? "replay" : "recording"} failed, with exit code ${code}`;
    return { badge: "Failed", tone: "bad", news: cause ? `${failed}: ${cause}` : `${failed}.` };
  }
  if (state.run.is_replay) {
    return { badge: "Passed", tone: "good", news: "The replay has ended, and every target got the run." };
  }
  return { badge: "Ended", news: "The recording was stopped, and is complete." };
}

function replayWords({ seeking, paused, targets }) {
  if (targets.every((target) => STARTING.includes(target.state))) return { badge: "Connecting" };
  let doing = paused ? "Paused" : "Replaying";
  if (seeking) doing = "Seeking";
  if (state.run.targets.some(isFailing)) return { badge: `${doing}, not delivered`, tone: "bad" };
  return { badge: doing, tone: doing === "Replaying" ? "good" : "" };
}

function recordingWords() {
  if (state.run.targets.some(isFailing)) return { badge: "Recording, not delivered", tone: "bad" };
  return { badge: "Recording", tone: "recording" };
}

/** The words of the badge, its tone, and a sentence for the banner. */
function words() {
  if (state.run.ending) return endingWords(state.run.ending);
  if (state.isCutOff) {
    const news = "This page has lost its server, and keeps trying. The run may be going on.";
    return { badge: "No connection", tone: "bad", news };
  }
  if (isRecording()) return recordingWords();
  if (isReplaying()) return replayWords(state.status);
  if (settings.live) return { badge: "Connecting" };
  return { badge: "Report", news: settings.is_early ? "This was saved before the run ended." : "" };
}

/** The commands are counted once, in the line of each target. */
function progress() {
  if (!state.status) return "";
  const { connections, pass, passes, source_number: number, sources } = state.status;
  if (isRecording()) return connections > 0 ? counted(connections, "connection") : "";
  const ofPasses = passes ? ` of ${passes}` : "";
  return joined(sources > 1 && `source ${number} of ${sources}`, passes !== 1 && `pass ${pass}${ofPasses}`);
}

function show() {
  const title = state.status?.source ?? state.run.title;
  const { badge, tone = "", news } = words();
  document.title = `${title} · scproxy`;
  setText(byId("title"), title);
  setText(byId("badge"), badge);
  byId("badge").className = tone;
  setText(byId("progress"), progress());

  const banner = [news, ...state.run.notices].filter(Boolean).join(" ");
  setText(byId("banner"), banner);
  byId("banner").hidden = !banner;
  byId("banner").className = tone;
  showTargets();
}

watch(["run", "status"], show);

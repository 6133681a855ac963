// A `phone` fixture for @playwright/test. Copy this file, and import `test` from it. `scproxy` must be on the path.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { connect } from "node:net";
import { createInterface } from "node:readline";
import { test as base } from "@playwright/test";

export { expect } from "@playwright/test";

export const test = base.extend({
  // Gives Chromium a debugging port, whatever launch options a project or a file has, and leaves other browsers alone.
  playwright: [
    async ({ playwright, launchOptions }, use) => {
      const { chromium } = playwright;
      const launch = chromium.launch;
      chromium.launch = (options = {}) => {
        const args = withDebuggingPort(options.args ?? launchOptions.args ?? []);
        return launch.call(chromium, { ...options, args });
      };
      await use(playwright);
      chromium.launch = launch;
    },
    { scope: "worker" },
  ],

  // `await phone(page, source, ...options)` starts a paused replay for that page's context. The options are those
  // of `scproxy replay`. The fixture asks for `context` so that it ends before that closes.
  phone: async ({ context: _ }, use, testInfo) => {
    const runs = [];
    await use(async (page, ...options) => {
      const target = await targetOf(page);
      const recording = testInfo.outputPath(`replay-${runs.length + 1}.jsonl`);
      const run = await startReplay(recording, [...options, "--to", target]);
      runs.push(run);
      await run.control("wait");
      return run;
    });

    const failures = await Promise.all(runs.map((run) => run.end()));
    const failure = failures.find(Boolean);
    for (const run of runs) showOutOfStep(run, testInfo);
    if (failure || testInfo.status !== testInfo.expectedStatus) {
      for (const run of runs) await attachEvidence(run, testInfo);
    }
    if (failure && testInfo.status === "passed") throw new Error(`scproxy: ${failure}`);
  },
});

// Steers several phones in lockstep as one: `const both = await together(rider, driver)`.
export async function together(first, ...others) {
  await first.control("together", others.map((run) => run.port).join(" "));
  return {
    playUntil: first.playUntil,
    async finish() {
      const { results } = await first.control("finish");
      for (const [index, run] of [first, ...others].entries()) run.result = results[index];
      return results;
    },
  };
}

function withDebuggingPort(args) {
  const hasPort = args.some((arg) => arg.startsWith("--remote-debugging-port"));
  return hasPort ? args : [...args, "--remote-debugging-port=0"];
}

// The page's own context, in its own browser.
async function targetOf(page) {
  const context = page.context();
  const browser = context.browser();
  const name = browser.browserType().name();
  if (name !== "chromium") {
    throw new Error(`scproxy: a phone needs Chromium, not ${name}; use test.skip(browserName !== "chromium")`);
  }
  const session = await context.newCDPSession(page);
  const { targetInfo } = await session.send("Target.getTargetInfo");
  return `chrome=${await debuggingPort(browser)},tab=${targetInfo.browserContextId}`;
}

async function debuggingPort(browser) {
  const session = await browser.newBrowserCDPSession();
  const { commandLine } = await session.send("SystemInfo.getInfo");
  const port = commandLine.match(/--remote-debugging-port=(\d+)/)?.[1];
  if (!port) throw new Error("scproxy: that browser has no debugging port; launch it with --remote-debugging-port=0");
  if (port !== "0") return port;
  // Chromium has chosen a free port, and written it into its profile.
  const profile = commandLine.match(/--user-data-dir="?(.+?)"?( "?--|$)/)[1];
  return Number.parseInt(readFileSync(`${profile}/DevToolsActivePort`, "utf8"), 10);
}

async function startReplay(recording, options) {
  // With --end-with-stdin, the replay ends when this process does, however that happens.
  const steering = ["--control", "0", "--paused", "--end-with-stdin", "--follow-hunt", "--app-log"];
  const child = spawn("scproxy", ["replay", ...options, "-o", recording, ...steering]);
  const run = new Run(child, recording);
  await run.connect();
  return run;
}

// One `scproxy replay`, steered through its control port.
class Run {
  recording;
  port;
  // What the replay has last said of itself. It has a result once it has ended.
  status = {};
  result;
  printed = "";
  #child;
  #ended;
  #socket;
  #replies;

  constructor(child, recording) {
    this.recording = recording;
    this.#child = child;
    this.#ended = once(child, "close");
    child.stdout.resume();
    child.stderr.on("data", (text) => {
      this.printed += text;
    });
  }

  async connect() {
    this.port = await this.#announcedPort();
    this.#socket = connect(this.port, "127.0.0.1");
    this.#socket.on("error", () => {}); // A lost connection shows as a missing reply.
    this.#replies = createInterface({ input: this.#socket })[Symbol.asyncIterator]();
  }

  #announcedPort() {
    return new Promise((resolve, reject) => {
      this.#child.stderr.on("data", () => {
        const found = this.printed.match(/control on \S+:(\d+)\s/);
        if (found) resolve(Number(found[1]));
      });
      this.#ended.then(() => reject(new Error(`scproxy: ${this.printed}`)), reject);
    });
  }

  control = async (cmd, arg) => {
    this.#socket.write(`${JSON.stringify({ cmd, arg })}\n`);
    const { value: line } = await this.#replies.next().catch(() => ({}));
    const reply = line ? JSON.parse(line) : { error: `the replay has ended\n${this.printed}` };
    this.status = reply.status ?? this.status;
    this.result = reply.result ?? this.result;
    if (!reply.ok) throw new Error(`scproxy ${cmd}: ${reply.error}`);
    return reply;
  };

  playUntil = (timeOrNote) => this.control("play_until", timeOrNote);

  seek = async (timeOrNote) => {
    await this.control("seek", timeOrNote);
    return this.control("wait");
  };

  finish = async () => {
    await this.control("finish");
    return this.result;
  };

  // Returns why a test that relied on this replay cannot have passed, if there is a reason.
  async end() {
    await this.control("status").catch(() => {});
    const statusAsLeft = this.status;
    if (!this.result) await this.control("quit").catch(() => {});
    this.status = statusAsLeft;
    this.#child.stdin.end();
    await this.#ended;
    if (this.result) return failureOf(this.result);
    return this.#child.exitCode === 0 ? undefined : this.printed;
  }
}

function failureOf(result) {
  if (!result.ok && !result.interrupted) return result.error ?? "an assertion of the replay failed";
  return result.commands_sent ? undefined : "the replay was never played";
}

// Also for a test that has passed, since it may owe that to them.
function showOutOfStep(run, testInfo) {
  for (const { kind, url, count } of run.result?.out_of_step ?? []) {
    const description = `${kind} ${url} (${count}×)`;
    testInfo.annotations.push({ type: "scproxy: out of step", description });
    console.warn(`scproxy: out of step in "${testInfo.title}": ${description}`);
  }
}

async function attachEvidence({ recording, status, printed }, testInfo) {
  const faults = Object.keys(status.faults ?? {}).filter((name) => status.faults[name].active);
  const state = `seed ${status.seed}, at ${status.position_s} s, active faults: ${faults.join(", ") || "none"}`;
  await testInfo.attach("scproxy", { body: `${state}\n${printed}` });
  const page = `${recording}.html`;
  spawnSync("scproxy", ["report", recording, "-o", page]);
  for (const path of [recording, page].filter(existsSync)) await testInfo.attach("scproxy", { path });
}

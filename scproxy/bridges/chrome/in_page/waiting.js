// What the clock waits for before it moves on: the page's messages to itself, and the replies that it is owed.
//
// A reply is owed by a peer, which is an address or a socket. A peer says how long it is worth waiting for at one
// moment of the run, with `patienceMs`, and is then told how it went, with `onMissed` or `onAnswered`.

const FULL_PATIENCE_MS = 2000;
// For a peer that has been too slow. It is enough for a server nearby to show that it is quick again.
const SHORT_PATIENCE_MS = 50;

function createWaiting() {
  // Replies may lead to new requests without end, each to another peer.
  const LONGEST_MOMENT_MS = 8000;
  // A page may also send itself messages without end.
  const MOST_MESSAGE_ROUNDS = 20;
  const pending = new Set();
  const answered = new Set();
  const bell = createBell();
  let begunCount = 0;
  let hasPosted = false;

  async function letMessagesRun() {
    // The browser queues a task for an unhandled rejection only when the present one ends, which is after ours.
    if (waiting.awaitsRejections) await nextTask();
    let rounds = 0;
    do {
      hasPosted = false;
      await nextTask();
      rounds++;
    } while (hasPosted && rounds < MOST_MESSAGE_ROUNDS);
  }

  // Gives up on each reply whose peer's time is over. Returns the real time at which the next one's is.
  function giveUpOnLate(moment) {
    const now = real.now();
    let nextDeadline = Infinity;
    for (const wait of [...pending]) {
      const { peer } = wait;
      if (!moment.deadlines.has(peer)) moment.deadlines.set(peer, Math.min(now + peer.patienceMs(), moment.end));
      const deadline = moment.deadlines.get(peer);
      if (deadline > now) {
        nextDeadline = Math.min(nextDeadline, deadline);
      } else {
        pending.delete(wait);
        moment.missed.set(peer, (moment.missed.get(peer) ?? 0) + 1);
      }
    }
    return nextDeadline;
  }

  async function waitForReplies(moment) {
    for (;;) {
      const deadline = giveUpOnLate(moment);
      if (!pending.size) return;
      await bell.wait(Math.ceil(deadline - real.now()));
    }
  }

  // A peer that answers only to be asked again at once, as in a long poll, has not answered.
  function tellPeers(missed) {
    for (const [peer, count] of missed ?? []) peer.onMissed({ count, hadAnswered: answered.has(peer) });
    for (const peer of answered) {
      if (!missed?.has(peer)) peer.onAnswered();
    }
    answered.clear();
  }

  async function settle() {
    let moment;
    for (;;) {
      await letMessagesRun();
      if (pending.size) {
        moment ??= { end: real.now() + LONGEST_MOMENT_MS, deadlines: new Map(), missed: new Map() };
        await waitForReplies(moment);
        if (real.now() < moment.end) continue;
        break;
      }
      if (!waiting.unseen?.areLikely()) break;
      const countBefore = begunCount;
      await waiting.unseen.learn();
      if (begunCount === countBefore) break;
    }
    if (moment || answered.size) tellPeers(moment?.missed);
    waiting.onSettled();
  }

  const waiting = {
    // Requests that the page cannot see, if there can be such: see scripts.js.
    unseen: undefined,
    awaitsRejections: false,
    onSettled() {},
    settle,
    isQuiet: () => !pending.size && !hasPosted && !waiting.unseen?.isUnsure(),

    noteMessage() {
      hasPosted = true;
    },

    // Time waits until the reply has `arrived`, or the request is `dropped`.
    begin(peer) {
      const wait = { peer };
      const beganAt = real.now();
      pending.add(wait);
      begunCount++;
      let isOver = false;

      function end({ isReply }) {
        if (isOver) return;
        isOver = true;
        const wasAwaited = pending.delete(wait);
        if (isReply && wasAwaited) answered.add(peer);
        if (isReply && !wasAwaited) peer.onLateReply(real.now() - beganAt);
        bell.ring();
      }
      return {
        arrived: () => end({ isReply: true }),
        dropped: () => end({ isReply: false }),
        isAwaited: () => pending.has(wait),
      };
    },
  };
  return waiting;
}

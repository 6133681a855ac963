// Keeps the frames of one tab in step, since they talk to each other.
//
// All are given the same numbered steps. Before each move of the clock they meet: the top frame, as the host, asks the
// others whether they have come that far, and then lets them go on. Its question follows the messages that the app
// has sent them, and their answer follows the app's replies, so neither takes any of the run's time.
//
// Close frames also meet after the move, so that all have reached a moment before any hears its values. A message to
// another site is slow, so such a frame is close only once the app has sent a message between frames.

const MEETING_KEY = "scproxyMeeting";
// A frame that has gone says nothing, so we look this often.
const MEETING_POLL_MS = 10;
// Each frame says twice a second that it is alive. One that has not, for about 3 s, is blocked, and is not waited for.
const MOST_SILENT_POLLS = 300;

function createMeetings(link, waiting) {
  const meetings = window === top ? hostMeetings(waiting) : attendMeetings(waiting);
  link.forEachDocument(() => {
    onOwnMessage(globalThis, MEETING_KEY, meetings.hear);
    real.listen(globalThis, "message", ({ source }) => source !== window && meetings.noteTalk(), true);
  });
  return meetings;
}

function tellFrame(frame, message) {
  real.postMessage(frame, { [MEETING_KEY]: message }, "*");
}

// Such frames can call each other's functions, which we would not notice.
function hasSameOrigin(frame) {
  try {
    return Boolean(frame.document);
  } catch {
    return false;
  }
}

function hostMeetings(waiting) {
  // By the window of each other frame.
  const guests = new Map();
  const bell = createBell();
  let asked = 0;
  let passed = 0;
  let isTalking = false;

  function tell(guest) {
    tellFrame(guest.frame, { asked, passed, isClose: guest.isClose });
  }

  function isMissing(guest) {
    if (guest.frame.closed || guest.silentPolls > MOST_SILENT_POLLS) {
      guests.delete(guest.frame);
      return false;
    }
    return guest.reached < asked;
  }

  async function meet(step, isBeforeMove) {
    const invited = () => [...guests.values()].filter((guest) => isBeforeMove || guest.isClose);
    for (const guest of invited()) tell(guest);
    while (invited().some(isMissing)) {
      await bell.wait(MEETING_POLL_MS);
      for (const guest of invited()) guest.silentPolls++;
    }
    if (!waiting.isQuiet()) await waiting.settle();
    passed = step;
    for (const guest of invited()) {
      // A new frame stays close for its first value, which is when most apps begin to talk.
      const staysClose = isBeforeMove && guest.isClose;
      guest.isClose = isTalking || guest.hasSameOrigin || staysClose;
      tell(guest);
    }
  }

  function welcome(frame) {
    const guest = { frame, hasSameOrigin: hasSameOrigin(frame), isClose: true };
    guests.set(frame, guest);
    tell(guest);
    return guest;
  }

  return {
    hear({ reached, isNew, hasHeardTalk }, frame) {
      if (!frame) return;
      const guest = guests.has(frame) && !isNew ? guests.get(frame) : welcome(frame);
      guest.reached = reached;
      guest.silentPolls = 0;
      if (hasHeardTalk) isTalking = true;
      bell.ring();
    },

    noteTalk() {
      isTalking = true;
    },

    // Returns a promise if there is something to wait for.
    reach(step, { isBeforeMove, isAfterMove }) {
      if (!isBeforeMove && !isAfterMove) return;
      asked = step;
      if (guests.size) return meet(step, isBeforeMove);
      passed = step;
    },

    join() {},

    sayAlive() {
      for (const guest of guests.values()) tell(guest);
    },

    startOver() {
      asked = 0;
      passed = 0;
    },

    leave() {
      for (const frame of guests.keys()) tellFrame(frame, { isOver: true });
      guests.clear();
      bell.ring();
    },
  };
}

function attendMeetings(waiting) {
  const bell = createBell();
  // As the host has last told us.
  let host = { asked: 0, passed: 0, isClose: true };
  let reached = 0;
  let answered = 0;
  let silentPolls = 0;
  let hasHeardTalk = false;

  const tellHost = (more) => tellFrame(top, { reached: answered, hasHeardTalk, ...more });

  function answerIfAsked() {
    if (host.asked <= answered || reached < host.asked) return;
    answered = host.asked;
    tellHost();
  }

  async function meet(mustWait) {
    while (mustWait() && silentPolls <= MOST_SILENT_POLLS) {
      if (!waiting.isQuiet()) await waiting.settle();
      answerIfAsked();
      if (!mustWait()) break;
      await bell.wait(MEETING_POLL_MS);
      silentPolls++;
    }
  }

  return {
    hear(message) {
      if (message.isOver) {
        silentPolls = Infinity;
      } else {
        host = message;
        silentPolls = 0;
        if (reached > host.asked) answerIfAsked();
      }
      bell.ring();
    },

    noteTalk() {
      hasHeardTalk = true;
    },

    reach(step, { isBeforeMove, isAfterMove }) {
      const mustWait = () => host.passed < step && (isBeforeMove || (isAfterMove && host.isClose));
      reached = step;
      if (mustWait()) return meet(mustWait);
      answerIfAsked();
    },

    join: () => tellHost({ isNew: true }),

    // If we have gone on without the host, it must not wait for us either.
    sayAlive: () => tellHost(silentPolls > MOST_SILENT_POLLS ? { reached } : {}),

    startOver() {
      host = { asked: 0, passed: 0, isClose: true };
      reached = 0;
      answered = 0;
      silentPolls = 0;
    },

    leave() {
      silentPolls = Infinity;
      bell.ring();
    },
  };
}

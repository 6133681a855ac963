// Keeps the frames of one tab in step, since they talk to each other.
//
// All are given the same numbered steps. Before and after each move of the clock they meet: the top frame asks the
// others whether they have come that far, and then lets them go on. Its question follows the messages that the app
// has sent them, and their answer follows the app's replies, so neither takes any of the run's time.

const MEETING_KEY = "scproxyMeeting";
// A frame that has gone says nothing, so we look this often.
const MEETING_POLL_MS = 10;
// Each frame says twice a second that it is alive. One that has not, for about 3 s, is blocked, and is not waited for.
const MOST_SILENT_POLLS = 300;

function createMeetings(link, waiting) {
  const meetings = window === top ? hostMeetings(waiting) : attendMeetings(waiting);
  link.forEachDocument(() => onOwnMessage(globalThis, MEETING_KEY, meetings.hear));
  return meetings;
}

function tellFrame(frame, message) {
  real.postMessage(frame, { [MEETING_KEY]: message }, "*");
}

function hostMeetings(waiting) {
  // By its window: the step that each other frame has reached, and for how long it has been silent.
  const guests = new Map();
  const bell = createBell();
  let asked = 0;
  let passed = 0;

  function tellAll(message) {
    for (const frame of guests.keys()) tellFrame(frame, message);
  }

  function isAnyoneMissing() {
    for (const [frame, guest] of [...guests]) {
      if (frame.closed || guest.silentPolls > MOST_SILENT_POLLS) guests.delete(frame);
    }
    return [...guests.values()].some((guest) => guest.reached < asked);
  }

  async function meet(step) {
    tellAll({ asked });
    while (isAnyoneMissing()) {
      await bell.wait(MEETING_POLL_MS);
      for (const guest of guests.values()) guest.silentPolls++;
    }
    if (!waiting.isQuiet()) await waiting.settle();
    passed = step;
    tellAll({ passed });
  }

  return {
    hear({ reached, isNew }, frame) {
      if (!frame) return;
      const isKnown = guests.has(frame) && !isNew;
      guests.set(frame, { reached, silentPolls: 0 });
      if (!isKnown) tellFrame(frame, { asked, passed });
      bell.ring();
    },

    // Returns a promise if there is something to wait for.
    reach(step, { isMeeting }) {
      if (!isMeeting) return;
      asked = step;
      if (guests.size) return meet(step);
      passed = step;
    },

    join() {},
    sayAlive: () => tellAll({ passed }),

    startOver() {
      asked = 0;
      passed = 0;
      for (const guest of guests.values()) guest.reached = 0;
    },

    leave() {
      tellAll({ isOver: true });
      guests.clear();
      bell.ring();
    },
  };
}

function attendMeetings(waiting) {
  const bell = createBell();
  let reached = 0;
  let asked = 0;
  let answered = 0;
  let passed = 0;
  let silentPolls = 0;

  function answerIfAsked() {
    if (asked <= answered || reached < asked) return;
    answered = asked;
    tellFrame(top, { reached: answered });
  }

  async function meet(step) {
    while (passed < step && silentPolls <= MOST_SILENT_POLLS) {
      if (!waiting.isQuiet()) await waiting.settle();
      answerIfAsked();
      if (passed >= step) break;
      await bell.wait(MEETING_POLL_MS);
      silentPolls++;
    }
  }

  return {
    hear(message) {
      asked = Math.max(asked, message.asked ?? 0);
      passed = Math.max(passed, message.passed ?? 0);
      silentPolls = message.isOver ? Infinity : 0;
      if (reached > asked) answerIfAsked();
      bell.ring();
    },

    reach(step, { isMeeting }) {
      reached = step;
      if (isMeeting && passed < step) return meet(step);
      answerIfAsked();
    },

    join: () => tellFrame(top, { reached: answered, isNew: true }),
    sayAlive: () => tellFrame(top, { reached: answered }),

    startOver() {
      reached = 0;
      asked = 0;
      answered = 0;
      passed = 0;
      silentPolls = 0;
    },

    leave() {
      silentPolls = Infinity;
      bell.ring();
    },
  };
}

// Each part of the page watches some topics, and is drawn once in the frame after any of them has changed.
//
//   run      the content, or which layers are shown     window   the stretch of time in view
//   status   what a live run says of itself             zoom     the user has chosen that stretch
//   second   a live run has reached another second      map      the view of the map
//   cursor   the moment that is read                    size     the room that the parts have
//   filter   what the lists let through                 marked   the marked place

const watchers = [];
const changedTopics = new Set();

export function watch(topics, draw) {
  watchers.push({ topics, draw });
}

export function changed(...topics) {
  if (changedTopics.size === 0) requestAnimationFrame(drawFrame);
  for (const topic of topics) changedTopics.add(topic);
}

function drawFrame() {
  const due = watchers.filter(({ topics }) => topics.some((topic) => changedTopics.has(topic)));
  changedTopics.clear();
  for (const { draw } of due) draw();
}

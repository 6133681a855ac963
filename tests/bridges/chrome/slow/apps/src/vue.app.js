// A button appears with the last fix, and a click on it must reach both handlers on its path.
import { createApp, h, ref, Transition } from "vue";
import { root, tell, watch } from "./story.js";

const second = ref(0);
watch((now) => {
  second.value = now;
});

function render() {
  const button = h("button", { onClick: () => tell("button") }, "confirm");
  const toast = () => second.value === 1 && h("p", "on the way");
  return h("div", [
    h(Transition, { duration: 200, onAfterLeave: () => tell("toast gone at", second.value) }, toast),
    second.value === 4 && h("div", { onClick: () => tell("card") }, [button]),
  ]);
}

createApp({ render }).mount(root);

// As Angular does, it runs in a zone, and must still be in it after each fix, timer and request.
import { tell, watch } from "./story.js";

export function start(Zone) {
  Zone.current.fork({ name: "app" }).run(() => {
    watch((second) => {
      tell(second, "fix in", Zone.current.name);
      if (second === 4) return;
      setTimeout(() => {
        fetch("/package.json").then(() => tell(second, "reply in", Zone.current.name));
      }, 200);
    });
  });
}

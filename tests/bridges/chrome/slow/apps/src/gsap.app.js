import { gsap } from "gsap";
import { root, tell, watch } from "./story.js";

let now;
watch((second) => {
  now = second;
  if (second === 1) gsap.to(root, { x: 100, duration: 1.5, onComplete: () => tell("moved at", now) });
  if (second === 4) tell("x", gsap.getProperty(root, "x"));
});

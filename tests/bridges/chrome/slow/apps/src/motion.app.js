// One screen fades out before the next comes in.
import { AnimatePresence, motion } from "motion/react";
import { createElement, useEffect, useState } from "react";
import { createRoot } from "react-dom/client";
import { root, tell, watch } from "./story.js";

function App() {
  const [screen, setScreen] = useState("driving");
  useEffect(() => {
    watch((second) => {
      tell(second, root.textContent, getComputedStyle(root.firstChild).opacity);
      if (second === 1) setScreen("arrived");
      if (second === 3) setScreen("rated");
    });
  }, []);
  const fading = {
    key: screen,
    initial: { opacity: 0, x: 20 },
    animate: { opacity: 1, x: 0 },
    exit: { opacity: 0 },
    transition: { duration: 0.1 },
  };
  return createElement(AnimatePresence, { mode: "wait", initial: false }, createElement(motion.p, fading, screen));
}

createRoot(root).render(createElement(App));

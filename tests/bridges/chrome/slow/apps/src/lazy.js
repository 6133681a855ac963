import { tell } from "./story.js";

export const arrive = (second) => tell("lazy route at", second);

import { animationFrameScheduler, debounceTime, delay, observeOn, Subject, take, throttleTime } from "rxjs";
import { tell, watch } from "./story.js";

const fixes = new Subject();
const early = fixes.pipe(take(3));
early.pipe(throttleTime(1500)).subscribe((second) => tell("throttled", second));
early.pipe(delay(500), observeOn(animationFrameScheduler)).subscribe((second) => tell("drawn", second));
fixes.pipe(debounceTime(1500)).subscribe((second) => tell("silence after", second));
watch((second) => fixes.next(second));

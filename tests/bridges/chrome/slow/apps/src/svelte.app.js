import { mount } from "svelte";
import { root } from "./story.js";
import Toast from "./Toast.svelte";

mount(Toast, { target: root });

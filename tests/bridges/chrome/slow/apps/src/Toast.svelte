<script>
  import { Tween } from "svelte/motion";
  import { fade } from "svelte/transition";
  import { tell, watch } from "./story.js";

  let now = $state(0);
  const progress = new Tween(0, { duration: 400 });
  watch((second) => {
    tell(second, "progress", progress.current, "toasts", document.querySelectorAll("p").length);
    now = second;
    progress.target = second;
  });
</script>

{#if now === 1}
  <p transition:fade={{ duration: 300 }} onoutroend={() => tell("gone at", now)}>on the way</p>
{/if}

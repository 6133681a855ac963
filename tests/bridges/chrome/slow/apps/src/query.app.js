// Asks for an ETA at the second fix. The first try fails, and is retried after a wait.
import { QueryClient, QueryObserver } from "@tanstack/query-core";
import { tell, watch } from "./story.js";

let tries = 0;
async function queryFn() {
  tries++;
  const response = await fetch(tries === 1 ? "/missing.json" : "/package.json");
  return (await response.json()).name;
}

const query = { queryKey: ["eta"], queryFn, retry: 1, retryDelay: 1400, staleTime: 1100 };
const observer = new QueryObserver(new QueryClient(), query);
watch((second) => {
  const { status, failureCount, isStale } = observer.getCurrentResult();
  tell(second, status, failureCount, isStale);
  if (second === 1) observer.subscribe(() => {});
});

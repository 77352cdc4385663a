// What only a phone does: keeping the app and recent conversations, and taking pushes.
import { del, get, put } from "./api";
import { newestOf } from "./chats/history";
import type { PushKey } from "./generated";
import { keepOnly } from "./kept";
import { ANYTHING, MESSAGES, coalesced, on, together } from "./live";
import { conversations, newestFirst } from "./people";
import { go } from "./route";

const RECENT = 20;
const PAUSE_MS = 3000;

/** This page and the files that it has loaded, in place of any older ones. */
export async function keepApp() {
  navigator.serviceWorker.onmessage = ({ data }) => go(...data);
  await navigator.serviceWorker.register("/worker.js");
  const loaded = performance.getEntriesByType("resource").map(({ name }) => new URL(name).pathname);
  const paths = [
    ...new Set(["/", "/icon.svg", "/app.webmanifest", ...loaded.filter((path) => path.startsWith("/assets/"))]),
  ];
  const cache = await caches.open("kith.app");
  await cache.addAll(paths);
  for (const old of await cache.keys()) if (!paths.includes(new URL(old.url).pathname)) await cache.delete(old);
}

export function keepRecent() {
  const seen = new Map<string, string>();
  const keep = coalesced(async () => {
    const recent = newestFirst(conversations.value ?? []).slice(0, RECENT);
    for (const { peer, last } of recent) {
      if (seen.get(peer) != last.id) await newestOf(peer);
      seen.set(peer, last.id);
    }
    await keepOnly(
      "conversations",
      recent.map((each) => each.peer),
    );
  }, PAUSE_MS);
  const stop = conversations.subscribe((now) => now && keep());
  // Something further back may have been erased.
  const hear = on([ANYTHING, ...MESSAGES], (_, name) => ["message", "sent"].includes(name) || (seen.clear(), keep()));
  return together(stop, hear);
}

export async function setPush(isWanted: boolean) {
  if (isWanted && (await Notification.requestPermission()) != "granted") return;
  const { pushManager } = await navigator.serviceWorker.ready;
  await (await pushManager.getSubscription())?.unsubscribe();
  if (!isWanted) return del("/push");
  const { key } = await get<PushKey>("/push");
  await put("/push", await pushManager.subscribe({ userVisibleOnly: true, applicationServerKey: key }));
}

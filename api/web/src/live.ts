// The node's event stream, and loading that follows it.
import { useEffect, useRef, useState } from "preact/hooks";
import { effect } from "@preact/signals";
import { reachable, url } from "./api";

const NAMES = [
  "message",
  "sent",
  "erased",
  "void",
  "restored",
  "cut",
  "delivered",
  "progress",
  "presence",
  "approval",
  "request",
  "contact",
  "room",
  "device",
  "job",
  "card",
  "post",
  "comment",
  "recount",
  "retracted",
  "profile",
  "followed",
  "unfollowed",
];
const NOTICES = ["family", "threads", "call", "doc", "read"];
/** After a write of this page's, and whenever the stream opens again. */
export const ANYTHING = "anything";
/** The data of that when the stream opens, before which events may have been missed. */
export const OPENED = "opened";
/** Whatever shows a message's words must hear these. */
export const ERASURES = ["erased", "void"];
export const MESSAGES = ["message", "sent", "restored", ...ERASURES];
const CALM_MS = 60;
const bus = new EventTarget();

/** Does the work at intervals, until the function that it returns is called. */
export function repeat(work: () => unknown, ms: number) {
  const timer = setInterval(work, ms);
  return () => clearInterval(timer);
}

/** One function that stops them all. */
export function together(...stops: (() => void)[]) {
  return () => stops.forEach((stop) => stop());
}

export const tell = (name: string, data?: unknown) => bus.dispatchEvent(new CustomEvent(name, { detail: data }));

export function on(names: string[], hear: (data: any, name: string) => void) {
  const listener = (event: Event) => hear((event as CustomEvent).detail, event.type);
  names.forEach((name) => bus.addEventListener(name, listener));
  return () => names.forEach((name) => bus.removeEventListener(name, listener));
}

/** A browser gives up on a stream that was refused, so that one is opened anew. */
function stream(path: string, names: string[], hear: (name: string, data?: unknown) => void) {
  let source: EventSource;
  let retry: number;
  const open = () => {
    source = new EventSource(url(path));
    source.onopen = () => hear(ANYTHING, OPENED);
    source.onerror = () => {
      if (source.readyState == EventSource.CLOSED) retry = setTimeout(open, 3000);
    };
    names.forEach((name) => source.addEventListener(name, (event) => hear(name, JSON.parse(event.data))));
  };
  open();
  return () => {
    clearTimeout(retry);
    source.close();
  };
}

/** A browser has six connections to an origin, so one tab holds the stream and tells the others. */
export function listen(isOwner: boolean) {
  const [tabs, ending] = [new BroadcastChannel("kith.events"), new AbortController()];
  tabs.onmessage = ({ data: [name, data] }) => tell(name, data);
  const hold = async () => {
    if (ending.signal.aborted) return;
    const hear = (name: string, data?: unknown) => (tell(name, data), tabs.postMessage([name, data]));
    // Those of a phone that has been away may be dead and not know it.
    const stop = effect(() => {
      if (!reachable.value) return;
      return together(stream("/notices", NOTICES, hear), ...(isOwner ? [stream("/events", NAMES, hear)] : []));
    });
    await new Promise((end) => ending.signal.addEventListener("abort", () => end(stop())));
  };
  navigator.locks.request("kith.events", { signal: ending.signal }, hold).catch(() => {});
  return () => (ending.abort(), tabs.close());
}

/** One run at a time, and one more if it was asked for meanwhile, however often. */
export function coalesced(work: () => Promise<unknown>, pause = CALM_MS) {
  let [isRunning, isDue] = [false, false];
  return async () => {
    isDue = true;
    if (isRunning) return;
    isRunning = true;
    while (isDue) {
      isDue = false;
      await work().catch(() => {});
      await new Promise((done) => setTimeout(done, pause));
    }
    isRunning = false;
  };
}

export interface Loaded<T> {
  value?: T;
  error?: Error;
  reload: () => void;
}

/** `every` is in seconds, for what no event tells of. */
export function useLoad<T>(load: () => Promise<T>, keys: unknown[], events: string[] = [], every = 0): Loaded<T> {
  const name = JSON.stringify(keys);
  const [state, set] = useState<{ name?: string; value?: T; error?: Error }>({});
  const reload = useRef(() => {});
  useEffect(() => {
    let isWanted = true;
    const run = (reload.current = coalesced(async () => {
      if (!isWanted) return;
      try {
        const value = await load();
        if (isWanted) set({ name, value });
      } catch (error) {
        // What was shown stays while the node is away.
        const keeps = (error as { status?: number }).status === 0;
        if (isWanted) set((old) => (keeps && old.name == name && old.value ? old : { name, error: error as Error }));
      }
    }));
    run();
    const stop = on([ANYTHING, ...events], run);
    const timer = every && setInterval(run, every * 1000);
    return () => {
      isWanted = false;
      stop();
      clearInterval(timer);
    };
  }, [name]);
  return { ...(state.name == name ? state : {}), reload: () => reload.current() };
}

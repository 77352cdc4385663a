// The node's HTTP API. A browser sends a cookie to every port of a host, so a session also has a
// key, which is kept where only this origin can read it.
import { signal } from "@preact/signals";
import type { Page } from "./generated";
import { forgetAll, isKept, isPhone, keep, recall } from "./kept";

const [KEY, EARLIER] = ["kith.session", "kith.session.earlier"];
const MOST_EARLIER = 31;
// Away from home, an address at home neither answers nor refuses.
const PATIENCE_MS = 5000;
export const session = signal(localStorage.getItem(KEY));
addEventListener("storage", () => (session.value = localStorage.getItem(KEY)));
export const reachable = signal(true);

export class Problem extends Error {
  constructor(
    readonly status: number,
    detail: string,
  ) {
    super(detail);
  }
}

export type Query = Record<string, string | number | boolean | null | undefined>;

/** Every key that this phone has had, newest first. One may be all that opens a member's threads. */
export const knownKeys = () =>
  `${localStorage.getItem(KEY) ?? ""} ${localStorage.getItem(EARLIER) ?? ""}`.split(" ").filter(Boolean);

/** Raised when a phone is revoked or signs out, and so may be in other hands. */
export const dismissals = signal(0);

export function keepSession(key: string | null) {
  const others = knownKeys().filter((each) => each != key);
  if (isPhone) localStorage.setItem(EARLIER, others.slice(0, MOST_EARLIER).join(" "));
  if (key) localStorage.setItem(KEY, key);
  else localStorage.removeItem(KEY);
  if (isPhone && !key) dismissals.value++;
  // What was kept or begun is not for whoever comes next.
  if (!key || isPhone) (sessionStorage.clear(), forgetAll());
  session.value = key;
}

/** The one way in which a phone gives up its keys. */
export function signOut() {
  keepSession(null);
  localStorage.removeItem(EARLIER);
}

/** A node that did not know this phone may have been a trial of a backup, or be mended by now. */
export async function resume() {
  for (const key of knownKeys()) {
    const answer = await fetch("/v1/family/me", { headers: { "Kith-Session": key } }).catch(() => undefined);
    if (!answer?.ok || session.value || !knownKeys().includes(key)) continue;
    if (key == localStorage.getItem(KEY)) session.value = key;
    else keepSession(key);
  }
}

/** A path whose every interpolated part stays one segment, whatever it holds. */
export const at = (parts: TemplateStringsArray, ...values: string[]) =>
  String.raw({ raw: parts }, ...values.map(encodeURIComponent));

function address(path: string, query: Query) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  return `/v1${path}${given.length ? `?${search}` : ""}`;
}

/** For what cannot send a header: images, sounds, downloads and event streams. */
export const url = (path: string, query: Query = {}) => address(path, { ...query, session: session.value });

export async function call<T>(method: string, path: string, body?: unknown, query: Query = {}, signal?: AbortSignal) {
  const isFile = body instanceof Blob;
  const headers: Record<string, string> = { "Kith-Session": session.value ?? "" };
  if (body !== undefined && !isFile) headers["Content-Type"] = "application/json";
  let [response, said]: [Response?, any?] = [];
  try {
    response = await fetch(address(path, query), {
      method,
      headers,
      body: isFile ? body : JSON.stringify(body),
      signal,
    });
    // That is a proxy's, since the node's own are problem documents.
    if (response.status >= 502 && !response.headers.get("Content-Type")?.includes("problem")) throw response;
    said = await response.json().catch((error) => (response!.ok ? Promise.reject(error) : {}));
  } catch {
    // A call that the page gave up says nothing of the node.
    if (signal?.reason?.name != "AbortError") reachable.value = false;
    throw new Problem(0, "");
  }
  reachable.value = true;
  if (response.ok) return said as T;
  if (response.status == 401 && headers["Kith-Session"] == localStorage.getItem(KEY)) {
    if (!isPhone || said.type?.endsWith(":revoked")) keepSession(null);
    else session.value = null;
  }
  throw new Problem(response.status, said.detail ?? response.statusText);
}

export async function get<T>(path: string, query: Query = {}) {
  const name = address(path, query);
  if (!isKept(name)) return call<T>("GET", path, undefined, query);
  const fresh = call<T>("GET", path, undefined, query, AbortSignal.timeout(PATIENCE_MS));
  fresh.then(
    (answer) => void (session.value && keep(name, answer)),
    () => {},
  );
  const isAway =
    !reachable.value ||
    (await fresh.then(
      () => false,
      (error) => error.status === 0,
    ));
  return (isAway && (await recall<T>(name))) || fresh;
}

export const post = <T>(path: string, body?: unknown) => call<T>("POST", path, body);
export const put = <T>(path: string, body?: unknown) => call<T>("PUT", path, body);
export const patch = <T>(path: string, body: unknown) => call<T>("PATCH", path, body);
export const del = <T>(path: string, query?: Query) => call<T>("DELETE", path, undefined, query);

/** The start of a list, in as many pages as that takes. */
export async function firstOf<T>(
  path: string,
  query: Query,
  count: number,
  perPage = 1000,
  only?: (item: T) => boolean,
) {
  const found: Page<T> = { items: [], next: null };
  do {
    const limit = only ? perPage : Math.min(perPage, count - found.items.length);
    const page: Page<T> = await get(path, { ...query, limit, after: found.next });
    found.items.push(...(only ? page.items.filter(only) : page.items));
    found.next = page.next;
  } while (found.next && found.items.length < count);
  return found;
}

export const all = async <T>(path: string, query: Query = {}) => (await firstOf<T>(path, query, Infinity)).items;

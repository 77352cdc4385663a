// What is written waits here, through reloads, until the node has it. Its key makes a retry the same message.
import { signal } from "@preact/signals";
import { clear, createStore, del, get, set, values } from "idb-keyval";
import { Problem, at, call, dismissals } from "./api";
import { t } from "./i18n";
import { ANYTHING, coalesced, on, repeat, tell, together } from "./live";
import type { File as Attachment, Message } from "./generated";
import { say } from "./ui/actions";

export interface Letter {
  key: string;
  at: number;
  /** Who wrote the letter, since another person may sign in here later. */
  whose: string;
  place: string;
  path: string;
  text: string;
  fields: Record<string, unknown>;
  files: File[];
  attachments?: Attachment[];
  /** Whether the letter is on disk. */
  isKept?: boolean;
  /** Whether the letter has gone out, after which nothing can stop the node from taking it. */
  isPosted?: boolean;
  error?: string;
}

const [RETRY_MS, PATIENCE_MS] = [3000, 20_000];
// An upload slower than this, in bytes a millisecond, is begun again.
const SLOWEST = 10;
// Larger files wait only as long as the page, since keeping one copies it.
const MOST_KEPT_BYTES = 32 << 20;
const store = createStore("kith.outbox", "letters");
export const letters = signal<Letter[]>([]);
const discarded = new Set<string>();
let upload: { key: string; stopping: AbortController } | undefined;
let [whose, latest] = ["", 0];

const isListed = (key: string) => letters.value.some((each) => each.key == key);
const drop = (key: string) => void (letters.value = letters.value.filter((each) => each.key != key));
const change = (letter: Letter) =>
  void (letters.value = letters.value.map((each) => (each.key == letter.key ? letter : each)));

const bytesOf = (letter: Letter) => letter.files.reduce((sum, file) => sum + file.size, 0);

async function save(letter: Letter) {
  if (bytesOf(letter) > MOST_KEPT_BYTES) return;
  await set(letter.key, { ...letter, isKept: true }, store).then(
    () => (letter.isKept = true),
    () => {},
  );
}

/** All tabs change what is kept in turn, so that none brings back what another has discarded. */
const inTurn = async <T>(work: () => Promise<T>) => await navigator.locks.request("kith.letters", work);

/** The letter as it stands now, or nothing if it was discarded or another tab has sent it. */
async function current(known: Letter) {
  const letter = known.isKept ? await get<Letter>(known.key, store) : known;
  return isListed(known.key) ? letter : undefined;
}

const advance = (letter: Letter, changes: Partial<Letter>) =>
  inTurn(async () => {
    if (!(await current(letter))) return false;
    await save(Object.assign(letter, changes));
    change(letter);
    return true;
  });

/** Takes a letter out of the outbox, and returns its last state. */
const remove = (known: Letter) =>
  inTurn(async () => {
    const letter = await current(known).catch(() => known);
    drop(known.key);
    await del(known.key, store).catch(() => {});
    return letter;
  });

export async function discard(known: Letter) {
  discarded.add(known.key);
  if (upload?.key == known.key) upload.stopping.abort();
  const letter = await remove(known);
  if (!letter || (letter.isPosted && !known.error))
    say(t("It may have reached your node already. If it shows here, it was sent."));
}

function uploaded(letter: Letter) {
  upload = { key: letter.key, stopping: new AbortController() };
  const patience = AbortSignal.timeout(PATIENCE_MS + Math.ceil(bytesOf(letter) / SLOWEST));
  const signal = AbortSignal.any([upload.stopping.signal, patience]);
  return Promise.all(letter.files.map((file) => call<Attachment>("POST", "/files", file, { name: file.name }, signal)));
}

async function deliver(known: Letter) {
  const letter = await inTurn(() => current(known));
  if (!letter) return drop(known.key);
  const attachments = letter.files.length ? await uploaded(letter) : letter.attachments;
  if (!(await advance(letter, { attachments, files: [], isPosted: true }))) return drop(known.key);
  const body = { ...letter.fields, attachments, idempotency_key: letter.key };
  const sent = await call<Message>("POST", letter.path, body, {}, AbortSignal.timeout(PATIENCE_MS));
  await remove(letter);
  if (letter.path != "/messages") tell(ANYTHING);
  else if (discarded.has(letter.key)) {
    await call("DELETE", at`/messages/${sent.id}`);
    say(t("It had been sent already, and is now erased."));
  }
}

const flush = coalesced(async () => {
  for (let letter; (letter = letters.value.find((each) => !each.error));) {
    const next = letter;
    try {
      await navigator.locks.request("kith.outbox", () => deliver(next));
    } catch (error) {
      if (!isListed(next.key)) continue;
      if (error instanceof Problem && [0, 401].includes(error.status)) return;
      change({ ...(letters.value.find((each) => each.key == next.key) ?? next), error: (error as Error).message });
    }
  }
}, 0);

export const retry = (letter: Letter) => (change({ ...letter, error: undefined }), flush());

export function mail(given: Pick<Letter, "place" | "path" | "text" | "fields" | "files">) {
  const letter: Letter = { ...given, key: crypto.randomUUID(), at: (latest = Math.max(Date.now(), latest + 1)), whose };
  inTurn(() => save(letter));
  letters.value = [...letters.value, letter];
  flush();
}

export function sending(as: string) {
  [whose, letters.value] = [as, []];
  values<Letter>(store).then(
    (kept) => {
      const left = kept.filter((each) => each.whose == as && !isListed(each.key));
      letters.value = [...left, ...letters.value].sort((a, b) => a.at - b.at);
      flush();
    },
    () => {},
  );
  return together(on([ANYTHING], flush), repeat(flush, RETRY_MS));
}

addEventListener("beforeunload", (event) => letters.value.some((each) => !each.isKept) && event.preventDefault());
// A phone that has been revoked may be in other hands.
dismissals.subscribe((count) => void (count && ((letters.value = []), clear(store).catch(() => {}))));

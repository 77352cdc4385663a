// What a key or a paste did to a text, in edits that merge well. Automerge drops every letter that
// anyone deletes, so a changed word must not be made of the old one's letters: it is replaced whole,
// with the space or line break before it, or after it if it begins the text.
// The node does likewise in `texts.py`.
import diff from "fast-diff";

/** In UTF-16 units of the text before it. */
export interface Edit {
  start: number;
  end: number;
  text: string;
}

const UNSPACED = ["Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar"].map((name) => `\\p{sc=${name}}`);
const LETTERS = `(?:(?![ー${UNSPACED.join("")}])[\\p{L}\\p{N}][\\p{M}\\u200c\\u200d]*)+`;
const WORD = new RegExp(`([\\p{Sc}#@+-]?${LETTERS}(?:[-:/.,@_'’]${LETTERS})*)`, "u");
const MAX_WORD = 200;
// Each word is compared as one UTF-16 unit, from below the surrogates.
const MAX_CODES = 0xd800;
const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });

const isBlank = (char?: string) => char == " " || char == "\n";

const pieces = (text: string) =>
  text.split(WORD).flatMap((part, index) => (index % 2 ? part : [...segmenter.segment(part)].map((s) => s.segment)));

/** The word that a place is inside of, or else that place twice. */
function wordAround(text: string, place: number) {
  let from = Math.max(0, place - MAX_WORD);
  for (const piece of pieces(text.slice(from, place + MAX_WORD))) {
    if (from < place && place < from + piece.length && piece.trim()) return [from, from + piece.length];
    from += piece.length;
  }
  return [place, place];
}

/** How many items two sequences begin with alike, or with a `step` of -1 end with. */
export function shared(one: ArrayLike<string>, other: ArrayLike<string>, step: 1 | -1) {
  const item = (items: ArrayLike<string>, n: number) => items[step > 0 ? n : items.length - 1 - n];
  let count = 0;
  while (count < Math.min(one.length, other.length) && item(one, count) == item(other, count)) count++;
  return count;
}

/** What was selected is replaced. Without a selection, `caret` settles which of equal letters was typed. */
export function changed(old: string, now: string, [from, to]: number[], caret: number): Edit {
  const after = Math.min(shared(old, now, -1), now.length - caret);
  const end = old.length - after;
  const before = shared(old.slice(0, end), now.slice(0, now.length - after), 1);
  const start = from < to && to == end ? Math.min(from, before) : before;
  return { start, end, text: now.slice(start, now.length - after) };
}

/** Pasting over many lines or over everything changes only the words that differ. The last edit is first. */
export function narrowed(old: string, edit: Edit): Edit[] | undefined {
  const gone = old.slice(edit.start, edit.end);
  if (!gone || edit.text.length < 2 || !(gone == old || gone.includes("\n"))) return;
  // A word is matched with the space before it, so that no space is matched by itself.
  const [before, after] = [gone, edit.text].map((text) =>
    pieces(text).flatMap((piece, n, all) =>
      isBlank(piece) && all[n + 1]?.trim() ? [] : isBlank(all[n - 1]) && piece.trim() ? all[n - 1] + piece : piece,
    ),
  );
  const words = [...new Set([...before, ...after])];
  if (words.length > MAX_CODES) return;
  const codes = new Map(words.map((word, code) => [word, String.fromCharCode(code)]));
  const coded = (listed: string[]) => listed.map((word) => codes.get(word)).join("");
  const edits: Edit[] = [];
  let place = edit.start;
  for (const [kind, part] of diff(coded(before), coded(after))) {
    const text = [...part].map((code) => words[code.charCodeAt(0)]).join("");
    if (kind != diff.EQUAL && edits.at(-1)?.end != place) edits.push({ start: place, end: place, text: "" });
    if (kind == diff.INSERT) edits.at(-1)!.text += text;
    else place += text.length;
    if (kind == diff.DELETE) edits.at(-1)!.end = place;
  }
  return edits.reverse();
}

/** To whole words and their space. When it `goesOn` from the last key, what follows may be another's typing. */
export function widened(old: string, edit: Edit, goesOn: boolean): Edit {
  const { start, end, text } = edit;
  if (goesOn && start == end) return edit;
  const now = old.slice(0, start) + text + old.slice(end);
  let from = Math.min(wordAround(old, start)[0], wordAround(now, start)[0]);
  // Letters before a word are likely to become a word of their own, but digits make another number.
  const joinsNumber = /^\p{Nd}{2}$/u.test(text.slice(-1) + old.charAt(end));
  let to = goesOn
    ? end
    : joinsNumber
      ? wordAround(now, start + text.length)[1] - now.length + old.length
      : wordAround(old, end)[1];
  const typed = old.slice(from, start) + text + old.slice(end, to);
  const followsFirst = from == to && typed[0] == " " && old[to] == " " && !/\s/.test(old.slice(0, from));
  if ((from == 0 || followsFirst) && isBlank(old[to]) && !goesOn) to++;
  else if (isBlank(old[from - 1]) && /^\S/.test(typed)) from--;
  return { start: from, end: to, text: old.slice(from, start) + text + old.slice(end, to) };
}

/** A deletion that leaves the next word a space or line break of its own. `isBare` if that has gone already. */
export function deletion(old: string, { start, end }: Edit, isBare: boolean): Edit {
  const before = old[start - 1];
  if (!isBlank(before)) return { start, end, text: "" };
  if (old[end - 1] == before) return { start: start - 1, end: end - 1, text: "" };
  return isBare || isBlank(old[end - 1]) ? { start: start - 1, end, text: before } : { start, end, text: "" };
}

// A text as letters with identities, so that no diff has to guess which of two equal ones was typed.
import { shared } from "./typing";

/** A code point, which is what the node counts. */
export interface Letter {
  char: string;
}

export const lettersOf = (text: string): Letter[] => [...text].map((char) => ({ char }));
export const textOf = (letters: Letter[]) => letters.map(({ char }) => char).join("");

/** A text area shows a carriage return as nothing, or as a line break. */
export const shown = (letters: Letter[]) => textOf(letters).replace(/\r\n?/g, "\n");

/** Where in a text area each letter begins, and where the last ends. */
export function offsets(letters: Letter[]) {
  const found = [0];
  letters.forEach(({ char }, index) =>
    found.push(found[index] + (char == "\r" && letters[index + 1]?.char == "\n" ? 0 : char.length)),
  );
  return found;
}

/** Each stretch of old letters that is gone, with the new ones in its place. */
function differences(old: Letter[], now: Letter[]) {
  const [before, after] = [new Set(old), new Set(now)];
  const found = [];
  for (let was = 0, is = 0; was < old.length || is < now.length; was++, is++) {
    const [index, first] = [was, is];
    while (was < old.length && !after.has(old[was])) was++;
    while (is < now.length && !before.has(now[is])) is++;
    if (index < was || first < is) found.push({ index, gone: old.slice(index, was), added: now.slice(first, is) });
  }
  return found;
}

/** The last first. */
export const splices = (old: Letter[], now: Letter[]) =>
  differences(old, now)
    .reverse()
    .flatMap(({ index, gone, added }) => {
      // Inserted within what it replaces, a text stays between what others add before and after.
      // A space belongs to the word that follows, so it goes behind what others put there instead.
      const text = textOf(added);
      const within = /^\s+$/.test(text) ? gone.length : Number(gone.length > 1 && text != "");
      const splice = { index: index + within, delete: gone.length - within, text };
      return within ? [splice, { index, delete: within, text: "" }] : splice;
    });

/** Their letters, with what has been typed and deleted here since the base. */
export function merged(base: Letter[], mine: Letter[], theirs: Letter[]) {
  const [inBase, inMine, inTheirs] = [new Set(base), new Set(mine), new Set(theirs)];
  // What was typed stays behind the nearest letter before it that is still there.
  let run: Letter[] = [];
  const [first, behind] = [run, new Map<Letter, Letter[]>()];
  for (const letter of mine) {
    if (!inBase.has(letter)) run.push(letter);
    else if (inTheirs.has(letter)) behind.set(letter, (run = []));
  }
  const kept = theirs.filter((letter) => inMine.has(letter) || !inBase.has(letter));
  return first.concat(kept.flatMap((letter) => [letter, ...(behind.get(letter) ?? [])]));
}

/** Where an index has gone. It stays behind the letter before it, or the one that replaced that alike. */
export function moved(old: Letter[], now: Letter[], place: number) {
  let shift = 0;
  for (const { index, gone, added } of differences(old, now)) {
    if (place <= index) break;
    if (place <= index + gone.length) {
      const [was, is] = [gone, added].map((letters) => letters.map(({ char }) => char));
      const [into, left, alike] = [place - index, index + gone.length - place, shared(was, is, 1)];
      return index + shift + (into > alike && left < shared(was, is, -1) ? added.length - left : Math.min(into, alike));
    }
    shift += added.length - gone.length;
  }
  return place + shift;
}

// Keeping a text area level with a room's text. The node merges; this only has to say what was
// typed against which heads, and to carry the caret and newer typing over what comes back.
import { at, get, patch } from "../api";
import type { Doc, DocumentChange, Letters, Page } from "../generated";
import { isMe } from "../people";
import { type Letter, lettersOf, merged, moved, offsets, shown, splices, textOf } from "./letters";
import { changed, deletion, narrowed, widened } from "./typing";

export const PATH = "notes";
// After a longer pause, others may have changed the word that the next key adds to.
const PAUSE_MS = 5000;

export class NotText extends Error {}

const indexAt = (places: number[], place: number) => places.findIndex((offset) => offset >= place);

export class Editor {
  isComposing = false;
  /** As the node has it at `heads`. */
  private stored: Letter[] = [];
  /** As the text area has it. */
  private letters: Letter[] = [];
  private heads?: string[];
  /** What was sent, if its answer never came. */
  private doubtful?: Letter[];
  /** What was selected when the present input began. */
  private selected = [0, 0];
  private lastTyped?: { letter: Letter; time: number };
  /** The first letter of a word whose space has just been deleted. */
  private bare?: Letter;
  private path: string;

  constructor(
    room: string,
    private area: HTMLTextAreaElement,
  ) {
    this.path = at`/rooms/${room}/doc`;
    area.addEventListener("beforeinput", () => (this.selected = [area.selectionStart, area.selectionEnd]));
    area.addEventListener("input", (event) => this.record(event.timeStamp));
  }

  get isSaved() {
    const { letters, stored } = this;
    return !this.doubtful && letters.length == stored.length && letters.every((each, n) => each == stored[n]);
  }

  private record(time: number) {
    const { area, lastTyped } = this;
    const old = shown(this.letters);
    const input = changed(old, area.value, this.selected, area.selectionEnd);
    this.selected = [0, 0];
    if (old == area.value && input.start == input.end) return;
    const places = offsets(this.letters);
    const next = indexAt(places, input.end);
    const goesOn = !!lastTyped && lastTyped.letter == this.letters[next - 1] && time - lastTyped.time < PAUSE_MS;
    const isBare = !!this.bare && this.bare == this.letters[next];
    const edits = !input.text
      ? [deletion(old, input, isBare)]
      : (narrowed(old, input) ?? [widened(old, input, goesOn)]);
    const bares = /^\s\S$/.test(old.slice(input.end - 1, input.end + 1));
    this.bare = !input.text && (isBare || bares) ? this.letters[next] : undefined;
    for (const { start, end, text } of edits) {
      const [from, to] = [indexAt(places, start), indexAt(places, end)];
      // A line break that is written anew for a word's sake keeps its form.
      const isCrlf = textOf(this.letters.slice(from, Math.min(to, from + 2))) == "\r\n" && text[0] == "\n";
      this.letters = this.letters.slice(0, from).concat(lettersOf(isCrlf ? `\r${text}` : text), this.letters.slice(to));
    }
    const letter = this.letters[indexAt(offsets(this.letters), area.selectionEnd) - 1];
    this.lastTyped = [...input.text].length == 1 ? { letter, time } : undefined;
    // A line break that is typed behind a lone carriage return becomes one with it.
    if (shown(this.letters) != area.value) this.show(this.letters);
  }

  private show(letters: Letter[]) {
    const { area } = this;
    const { scrollTop, selectionStart, selectionEnd, selectionDirection } = area;
    if (shown(letters) != area.value) {
      const [old, now] = [offsets(this.letters), offsets(letters)];
      const [start, end] = [selectionStart, selectionEnd].map((place) =>
        now.at(moved(this.letters, letters, indexAt(old, place)))!,
      );
      area.value = shown(letters);
      area.setSelectionRange(start, end, selectionDirection);
      area.scrollTop = scrollTop;
    }
    this.letters = letters;
  }

  /** If the node did take it, one of the owner's newer changes has just that text. */
  private async settleDoubt(sent: Letter[]) {
    const { items } = await get<Page<DocumentChange>>(`${this.path}/history`, { order: "desc" });
    for (const { head, author } of items) {
      if (this.heads!.includes(head)) break;
      if (isMe(author) && (await get<Doc>(this.path, { heads: head })).value[PATH] === textOf(sent)) {
        [this.stored, this.heads] = [sent, [head]];
        break;
      }
    }
    this.doubtful = undefined;
  }

  /** One at a time. Returns whether there is more to do. */
  async exchange() {
    if (this.isComposing) return false;
    if (this.doubtful) await this.settleDoubt(this.doubtful);
    if (this.heads && !this.isSaved) {
      const sent = (this.doubtful = this.letters);
      const ops = splices(this.stored, sent).map((splice) => ({ op: "splice", path: [PATH], words: true, ...splice }));
      const { heads } = await patch<Doc>(this.path, { ops, heads: this.heads });
      [this.stored, this.heads, this.doubtful] = [sent, heads, undefined];
    }
    const query = { since: this.heads?.join() };
    const { text, heads, kept } = await get<Letters>(`${this.path}/texts/${PATH}`, query);
    if (text == null) throw new NotText();
    if (!this.isComposing && heads.join() != this.heads?.join()) {
      const theirs = lettersOf(text);
      for (const [was, now, length] of kept) for (let n = 0; n < length; n++) theirs[now + n] = this.stored[was + n];
      this.show(merged(this.stored, this.letters, theirs));
      [this.stored, this.heads] = [theirs, heads];
    }
    return !this.isSaved;
  }
}

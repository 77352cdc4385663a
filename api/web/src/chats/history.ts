// A conversation's messages, as far back as they have been asked for.
import { useEffect, useMemo, useState } from "preact/hooks";
import { at, get } from "../api";
import { ANYTHING, MESSAGES, OPENED, coalesced, on, repeat, together } from "../live";
import { placeOf } from "../people";
import type { Message, Page } from "../generated";

const [NEWEST, OLDER] = [60, 300];

const pageOf = (place: string, after: string | null, limit: number) =>
  get<Page<Message>>(at`/conversations/${place}/messages`, { order: "desc", after, limit });
export const newestOf = (place: string) => pageOf(place, null, NEWEST);

class History {
  items?: Message[];
  error?: Error;
  /** Where to read on into the past. */
  before: string | null = null;
  private awaited = new Set<string>();
  /** Whether an erasure may have been missed, so that all which is held is to be read again. */
  private isDoubted = false;
  private turn = Promise.resolve();

  constructor(
    private place: string,
    private changed: () => void,
  ) {}

  private inTurn(work: () => Promise<void>) {
    const told = (error?: Error) => ((this.error = this.items ? undefined : error), this.changed());
    return (this.turn = this.turn.then(work).then(() => told(), told));
  }

  /** One that was written offline may belong far back, so this reads until all that were announced are placed. */
  refresh = coalesced(() =>
    this.inTurn(async () => {
      const [awaited, isDoubted, fresh] = [this.awaited, this.isDoubted, [] as Message[]];
      const known = new Map(this.items?.map((each, index) => [each.id, index]));
      if (isDoubted && this.items?.length) awaited.add(this.items[0].id);
      [this.awaited, this.isDoubted] = [new Set(), false];
      for (let after = null, pages = 0; ; pages++) {
        const { items, next }: Page<Message> = await pageOf(this.place, after, pages ? OLDER : NEWEST);
        fresh.push(...items);
        items.forEach((each) => awaited.delete(each.id));
        const joint = known.get(fresh.at(-1)?.id ?? "");
        if (next && joint !== undefined && (!awaited.size || (pages > 3 && !isDoubted))) {
          this.items = [...this.items!.slice(0, joint), ...fresh.reverse()];
          return;
        }
        if (!next || !known.size || pages > 3) {
          [this.items, this.before] = [fresh.reverse(), next];
          return;
        }
        after = next;
      }
    }),
  );

  older = coalesced(
    () =>
      this.inTurn(async () => {
        if (!this.before) return;
        const { items, next } = await pageOf(this.place, this.before, OLDER);
        [this.items, this.before] = [[...items.reverse(), ...this.items!], next];
      }),
    0,
  );

  hear(data: any, name: string) {
    if (data == OPENED) this.isDoubted = true;
    // In turn, since a page that is on its way may still have the words.
    else if (name == "erased" || name == "restored")
      this.inTurn(async () => void (this.items = this.items?.map((each) => (each.id == data.id ? data : each))));
    else if (name == "void")
      this.items = this.items?.map((each) => (each.id == data.id ? { ...each, void: true } : each));
    else if (name == "delivered") {
      if (data.to != this.place) return;
      const last = this.items?.findIndex((each) => each.id == data.id) ?? -1;
      this.items = this.items?.map((each, index) =>
        index <= last && each.state != "delivered" ? { ...each, state: "delivered" } : each,
      );
    } else if (name != ANYTHING) {
      if (placeOf(data) != this.place) return;
      this.awaited.add(data.id);
    }
    this.refresh();
  }

  /** No event says that a mailbox holds a message, or that a room's member has it. */
  recheck = () => this.items?.slice(-NEWEST).some((each) => each.state != "delivered") && this.refresh();
}

export function useHistory(place: string) {
  const [, redraw] = useState({});
  const history = useMemo(() => new History(place, () => redraw({})), [place]);
  useEffect(() => {
    history.refresh();
    const stop = on([ANYTHING, "delivered", ...MESSAGES], (data, name) => history.hear(data, name));
    return together(stop, repeat(history.recheck, 2000));
  }, [history]);
  return history;
}

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { type Query, get } from "../api";
import type { Page } from "../generated";
import { t } from "../i18n";
import { useLoad } from "../live";
import { Empty, Show } from "./bits";

const PAGE = 30;

interface Props<T> {
  path: string;
  query?: Query;
  events?: string[];
  empty: string;
  children: (item: T) => ComponentChildren;
}

/** A list that grows on request. It is read again from its start, so nothing falls between pages. */
export function More<T>({ path, query = {}, events, empty, children }: Props<T>) {
  const [wanted] = useState({ count: PAGE });
  const loaded = useLoad(
    async () => {
      const found: Page<T> = { items: [], next: null };
      do {
        const limit = Math.min(1000, wanted.count - found.items.length);
        const page: Page<T> = await get(path, { ...query, limit, after: found.next });
        found.items.push(...page.items);
        found.next = page.next;
      } while (found.next && found.items.length < wanted.count);
      return found;
    },
    [path, query],
    events,
  );
  return (
    <Show of={loaded}>
      {({ items, next }) => (
        <>
          {items.length ? <ul class="list">{items.map((item) => children(item))}</ul> : <Empty>{empty}</Empty>}
          {next && <button onClick={() => ((wanted.count *= 2), loaded.reload())}>{t("Show more")}</button>}
        </>
      )}
    </Show>
  );
}

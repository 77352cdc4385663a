import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { type Query, firstOf } from "../api";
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
  const loaded = useLoad(() => firstOf<T>(path, query, wanted.count), [path, query], events);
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

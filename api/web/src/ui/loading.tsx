// What is read from the node, with its waiting and its failure.
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { type Query, firstOf, get } from "../api";
import { t } from "../i18n";
import { type Loaded, useLoad } from "../live";
import { explain } from "./actions";
import { Empty } from "./bits";

const PAGE = 30;

export const Spinner = () => (
  <p class="empty" role="status">
    <span class="spinner" />
    {t("Loading…")}
  </p>
);

export const Failure = ({ error, retry }: { error: Error; retry: () => void }) => (
  <div class="empty" role="alert">
    <p class="error">{explain(error)}</p>
    <button onClick={retry}>{t("Try again")}</button>
  </div>
);

/** `empty` is shown for a list with nothing in it. */
export function Show<T>({
  of,
  empty,
  children,
}: {
  of: Loaded<T>;
  empty?: string;
  children: (value: T) => ComponentChildren;
}) {
  if (of.error) return <Failure error={of.error} retry={of.reload} />;
  if (of.value === undefined) return <Spinner />;
  return empty && Array.isArray(of.value) && !of.value.length ? <Empty>{empty}</Empty> : <>{children(of.value)}</>;
}

interface Source {
  path: string;
  query?: Query;
  /** Those after which it is read again. */
  events?: string[];
}

/** The answer to one request. */
export function Get<T>({ path, query, events, children }: Source & { children: (value: T) => ComponentChildren }) {
  const loaded = useLoad(() => get<T>(path, query), [path, query], events);
  return <Show of={loaded}>{children}</Show>;
}

interface ListProps<T> extends Source {
  empty: string;
  /** For what the route cannot select. Pages are read until enough items pass. */
  only?: (item: T) => boolean;
  children: (item: T) => ComponentChildren;
}

/** A list that grows on request. It is read again from its start, so nothing falls between pages. */
export function More<T>({ path, query = {}, events, empty, only, children }: ListProps<T>) {
  const [wanted] = useState({ count: PAGE });
  const loaded = useLoad(() => firstOf(path, query, wanted.count, undefined, only), [path, query], events);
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

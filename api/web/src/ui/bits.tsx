// Small parts of every screen.
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useId, useRef, useState } from "preact/hooks";
import { t } from "../i18n";
import type { Loaded } from "../live";
import { isOnline, isMe, isRoom, me, nameOf } from "../people";
import { href } from "../route";
import { word } from "../words";
import { explain } from "./actions";
import { Icon, type IconName } from "./Icon";

type Children = { children?: ComponentChildren };
const TONES: Record<string, string> = {
  ...Object.fromEntries(["completed", "approved", "active", "synced", "open"].map((each) => [each, "good"])),
  ...Object.fromEntries(
    ["failed", "rejected", "refused", "interrupted", "revoked", "expired"].map((each) => [each, "bad"]),
  ),
  ...Object.fromEntries(["waiting", "input-required", "public", "invited"].map((each) => [each, "warn"])),
  ...Object.fromEntries(
    ["working", "running", "bidding", "awarded", "syncing", "friends"].map((each) => [each, "busy"]),
  ),
};

export const Spinner = () => (
  <p class="empty" role="status">
    <span class="spinner" />
    {t("Loading…")}
  </p>
);
export const Empty = ({ children }: Children) => <p class="empty">{children}</p>;
export const Badge = ({ count }: { count: number }) =>
  count ? <b class="badge">{count > 99 ? "99+" : count}</b> : null;
export const Chip = ({ state }: { state: string }) => (
  <span class={`chip ${Object.hasOwn(TONES, state) ? TONES[state] : ""}`}>{word(state)}</span>
);
export const Name = ({ of, claimed }: { of: string; claimed?: string | null }) => <bdi>{nameOf(of, claimed)}</bdi>;
export const Json = ({ value }: { value: unknown }) => (
  <pre>{typeof value == "string" ? value : JSON.stringify(value, null, 2)}</pre>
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

export const hueOf = (id: string) => [...id].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 360, 7);
export const initialOf = (id: string, claimed?: string | null) =>
  isRoom(id) ? "#" : [...((isMe(id) && me.value?.name) || nameOf(id, claimed))][0].toUpperCase();

export const Avatar = ({ of, claimed }: { of: string; claimed?: string | null }) => (
  <span class={`avatar ${isOnline(of) ? "online" : ""}`} style={{ "--hue": hueOf(of) }} aria-hidden="true">
    {initialOf(of, claimed)}
  </span>
);

/** One that is `guarded` ignores misclicks, as an `Action` does. */
export const Tool = ({
  icon,
  label,
  press,
  guarded,
}: {
  icon: IconName;
  label: string;
  press: () => void;
  guarded?: true;
}) => (
  <button type="button" class="plain" aria-label={label} title={label} data-guarded={guarded} onClick={press}>
    <Icon name={icon} />
  </button>
);

/** On a phone, `back` leads to the list that it is beside on a wide screen. */
export const Header = ({
  title,
  back,
  level = 1,
  children,
}: Children & { title: ComponentChildren; back?: string[]; level?: 1 | 2 }) => {
  const Heading = level == 1 ? "h1" : "h2";
  return (
    <header class="bar">
      {back && (
        <a class="button plain back" href={href(...back)} aria-label={t("Back")}>
          <Icon name="back" />
        </a>
      )}
      <Heading>{title}</Heading>
      {children}
    </header>
  );
};

export const Tabs = ({ label, tabs, current }: { label: string; tabs: [string[], string][]; current: number }) => (
  <nav class="tabs" aria-label={label}>
    {tabs.map(([where, name], index) => (
      <a href={href(...where)} aria-current={index == current ? "page" : undefined}>
        {name}
      </a>
    ))}
  </nav>
);

/** It scrolls, so the keyboard can reach it. */
export const Body = ({ children, wide }: Children & { wide?: boolean }) => (
  <div class="scroll" tabIndex={0}>
    <div class={wide ? "page wide stack" : "page stack"}>{children}</div>
  </div>
);

export const Section = ({ title, children }: Children & { title: string }) => (
  <section class="card stack">
    <h2>{title}</h2>
    {children}
  </section>
);

export const Row = ({
  title,
  detail,
  lead,
  children,
}: Children & { title: ComponentChildren; detail?: ComponentChildren; lead?: ComponentChildren }) => (
  <li class="row">
    {lead}
    <div class="grow">
      <div>{title}</div>
      {detail && <div class="quiet">{detail}</div>}
    </div>
    <div class="tools">{children}</div>
  </li>
);

export function Dialog({ title, close, children }: Children & { title: string; close: () => void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const opener = document.activeElement as HTMLElement;
    dialog.current!.showModal();
    // It may be taken out of the page without being closed.
    return () => queueMicrotask(() => opener.focus());
  }, []);
  return (
    <dialog ref={dialog} onClose={close} aria-labelledby={id}>
      <div class="stack">
        <div class="row">
          <h2 class="grow" id={id}>
            {title}
          </h2>
          <Tool icon="close" label={t("Close")} press={() => dialog.current?.close()} />
        </div>
        {children}
      </div>
    </dialog>
  );
}

/** A button that opens a dialog. */
export function Opener({
  title,
  icon,
  children,
}: {
  title: string;
  icon?: IconName;
  children: (close: () => void) => ComponentChildren;
}) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      {icon ? (
        <Tool icon={icon} label={title} press={() => setOpen(true)} />
      ) : (
        <button onClick={() => setOpen(true)}>{title}</button>
      )}
      {isOpen && (
        <Dialog title={title} close={() => setOpen(false)}>
          {children(() => setOpen(false))}
        </Dialog>
      )}
    </>
  );
}

export function SearchBox({ label, value, search }: { label: string; value: string; search: (words: string) => void }) {
  const submit = (event: SubmitEvent) => {
    event.preventDefault();
    search((event.currentTarget as HTMLFormElement).querySelector("input")!.value.trim());
  };
  return (
    <form role="search" class="search" onSubmit={submit}>
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        defaultValue={value}
        onInput={(e) => e.currentTarget.value || search("")}
      />
    </form>
  );
}

// Small parts of every screen.
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useId, useRef, useState } from "preact/hooks";
import { t } from "../i18n";
import { isOnline, isMe, isRoom, me, nameOf } from "../people";
import { href } from "../route";
import { word } from "../words";
import { Icon, type IconName } from "./Icon";

export type Children = { children?: ComponentChildren };
const TONES: Record<string, string[]> = {
  good: ["completed", "approved", "active", "synced", "open"],
  bad: ["failed", "rejected", "refused", "interrupted", "revoked", "expired"],
  warn: ["waiting", "input-required", "public", "invited"],
  busy: ["working", "running", "bidding", "awarded", "syncing", "friends"],
};
const toneOf = (state: string) => Object.keys(TONES).find((tone) => TONES[tone].includes(state)) ?? "";

export const Empty = ({ children }: Children) => <p class="empty">{children}</p>;
export const Badge = ({ count }: { count: number }) =>
  count ? <b class="badge">{count > 99 ? "99+" : count}</b> : null;
export const Chip = ({ state }: { state: string }) => <span class={`chip ${toneOf(state)}`}>{word(state)}</span>;
export const Name = ({ of, claimed }: { of: string; claimed?: string | null }) => <bdi>{nameOf(of, claimed)}</bdi>;
/** A link whose words are someone's own, such as a title. */
export const TextLink = ({ href, text }: { href: string; text: string }) => (
  <a href={href}>
    <bdi>{text}</bdi>
  </a>
);
/** What someone wrote, which runs in the direction of its own script. */
export const Paragraph = ({ text, kind }: { text: string; kind?: "plain-text" | "quiet" | "error" | "bubble" }) => (
  <p class={kind} dir="auto">
    {text}
  </p>
);
export const Alert = ({ text }: { text: string }) => (
  <p class="error" role="alert">
    {text}
  </p>
);
export const Json = ({ value }: { value: unknown }) => (
  <pre>{typeof value == "string" ? value : JSON.stringify(value, null, 2)}</pre>
);

export const hueOf = (id: string) => [...id].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 360, 7);
export const initialOf = (id: string, claimed?: string | null) =>
  isRoom(id) ? "#" : [...((isMe(id) && me.value?.name) || nameOf(id, claimed))][0].toUpperCase();

export const Avatar = ({ of, claimed }: { of: string; claimed?: string | null }) => (
  <span class={`avatar ${isOnline(of) ? "online" : ""}`} style={{ "--hue": hueOf(of) }} aria-hidden="true">
    {initialOf(of, claimed)}
  </span>
);

interface LinkProps {
  label: string;
  to: string[];
  icon?: IconName;
  kind?: "primary" | "plain";
}

/** A link to a screen that looks like a button. `label` is its words, or the name of its icon. */
export const Link = ({ label, to, icon, kind = icon && "plain" }: LinkProps) => (
  <a class={kind ? `button ${kind}` : "button"} href={href(...to)} aria-label={icon && label} title={icon && label}>
    {icon ? <Icon name={icon} /> : label}
  </a>
);

interface ToolProps {
  icon: IconName;
  label: string;
  press: () => void;
  /** Whether it ignores misclicks, as an `Action` does. */
  guarded?: true;
}

export const Tool = ({ icon, label, press, guarded }: ToolProps) => (
  <button type="button" class="plain" aria-label={label} title={label} data-guarded={guarded} onClick={press}>
    <Icon name={icon} />
  </button>
);

function Dialog({ title, close, children }: Children & { title: string; close: () => void }) {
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

// Doing something at the node: one at a time, and saying what went wrong.
import { signal } from "@preact/signals";
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { Problem, del } from "../api";
import { t } from "../i18n";
import { ANYTHING, tell } from "../live";
import type { Option } from "../words";
import { Icon, type IconName } from "./Icon";

const TOAST_MS = 6000;
const toast = signal("");
let timer: number;

export const explain = (error: Error) =>
  error instanceof Problem && !error.status ? t("Your node does not answer.") : error.message;

export function say(text: string) {
  toast.value = text;
  clearTimeout(timer);
  timer = setTimeout(() => (toast.value = ""), TOAST_MS);
}

export const saySaved = () => say(t("Saved"));

export const Toasts = () => (
  <div class="toasts" role="status">
    {toast.value && <p>{toast.value}</p>}
  </div>
);

export function useAction() {
  const [busy, setBusy] = useState(false);
  const [error, setError] = useState("");
  async function act(run: () => Promise<unknown>, complain: (why: string) => void = setError) {
    if (busy) return false;
    setBusy(true);
    setError("");
    try {
      await run();
      tell(ANYTHING);
      return true;
    } catch (failure) {
      complain(explain(failure as Error));
      return false;
    } finally {
      setBusy(false);
    }
  }
  return { busy, error, act };
}

interface Props {
  /** Its words, or the name of its icon. */
  label: string;
  run: () => Promise<unknown>;
  /** Shown beside an icon. */
  children?: ComponentChildren;
  /** Asked first. */
  sure?: string;
  icon?: IconName;
  kind?: "primary" | "danger";
  pressed?: boolean;
}

export function Action({ run, children, sure, icon, label, kind, pressed }: Props) {
  const { busy, act } = useAction();
  const press = () => (!sure || confirm(sure)) && act(run, say);
  return (
    <button
      type="button"
      class={kind ?? (icon && "plain")}
      aria-label={icon && label}
      title={icon && label}
      aria-pressed={pressed}
      aria-busy={busy}
      data-guarded
      onClick={press}
    >
      {icon ? <Icon name={icon} /> : label}
      {children}
    </button>
  );
}

export const Remove = ({ name, path, label = t("Remove") }: { name: string; path: string; label?: string }) => (
  <Action label={label} kind="danger" sure={t("Remove {name}?", { name })} run={() => del(path)} />
);

export const listOf = (options: Option[]) => options.map(([value, label]) => <option value={value}>{label}</option>);

export function Choice(props: {
  label: string;
  value: string;
  options: Option[];
  run: (value: string) => Promise<unknown>;
}) {
  const { act } = useAction();
  return (
    <select
      aria-label={props.label}
      title={props.label}
      value={props.value}
      onChange={({ currentTarget: { value } }) => act(() => props.run(value), say)}
    >
      {listOf(props.options)}
    </select>
  );
}

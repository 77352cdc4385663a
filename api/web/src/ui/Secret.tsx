import { useState } from "preact/hooks";
import { encode } from "uqr";
import { t } from "../i18n";
import { Action, say } from "./actions";

// More than this makes a code too fine to scan.
const MOST_IN_A_CODE = 1500;

function Code({ text }: { text: string }) {
  const { data, size } = encode(text, { border: 4 });
  const squares = data.flatMap((row, y) => row.map((isDark, x) => (isDark ? `M${x} ${y}h1v1h-1z` : "")));
  return (
    <svg class="code" viewBox={`0 0 ${size} ${size}`} role="img" aria-label={t("QR code")} shape-rendering="crispEdges">
      <rect width={size} height={size} fill="#fff" />
      <path d={squares.join("")} />
    </svg>
  );
}

/** A link or a token, to copy and perhaps to scan. */
export const Secret = ({ label, text, scan }: { label: string; text: string; scan?: boolean }) => (
  <div class="stack">
    {scan && text.length <= MOST_IN_A_CODE && <Code text={text} />}
    <div class="row">
      <input class="grow" readOnly aria-label={label} value={text} onFocus={(event) => event.currentTarget.select()} />
      <Action label={t("Copy")} run={() => navigator.clipboard.writeText(text).then(() => say(t("Copied")))} />
    </div>
  </div>
);

/** A button that makes a secret, and gives way to it. */
export function NewSecret(props: {
  button: string;
  kind?: "primary";
  sure?: string;
  make: () => Promise<string>;
  label: string;
  scan?: boolean;
}) {
  const [text, setText] = useState("");
  if (text) return <Secret label={props.label} text={text} scan={props.scan} />;
  return (
    <div>
      <Action label={props.button} kind={props.kind} sure={props.sure} run={() => props.make().then(setText)} />
    </div>
  );
}

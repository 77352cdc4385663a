// What conversations and the household's chats have in common.
import type { JSX } from "preact";
import { del } from "../api";
import { t } from "../i18n";
import { discard, letters, retry } from "../outbox";
import { Action } from "./actions";
import { Tool } from "./bits";
import { Icon } from "./Icon";

/** What the node does not have yet. */
export const Unsent = ({ place }: { place: string }) => (
  <div class="unsent" role="status">
    {letters.value
      .filter((each) => each.place == place)
      .map((letter) => (
        <div class="row" key={letter.key}>
          <div class="grow">
            <p dir="auto">
              {[letter.text, ...[...letter.files, ...(letter.attachments ?? [])].map((file) => file.name)]
                .filter(Boolean)
                .join(" · ")}
            </p>
            <p class={letter.error ? "error" : "quiet"}>{letter.error ?? t("Waiting for your node")}</p>
          </div>
          {letter.error && (
            <button type="button" data-guarded onClick={() => retry(letter)}>
              {t("Try again")}
            </button>
          )}
          <Tool icon="close" label={t("Discard")} press={() => discard(letter)} guarded />
        </div>
      ))}
  </div>
);

/** Enter sends what it holds, unless that only ends a word of an input method. */
export const MessageBox = ({ send, ...rest }: JSX.IntrinsicElements["textarea"] & { send: (event: Event) => void }) => (
  <textarea
    class="grow"
    rows={1}
    dir="auto"
    onKeyDown={(event) => event.key == "Enter" && !event.shiftKey && !event.isComposing && send(event)}
    {...rest}
  />
);

export const SendButton = () => (
  <button class="primary round" aria-label={t("Send")} title={t("Send")}>
    <Icon name="send" />
  </button>
);

export const Erase = ({ path }: { path: string }) => (
  <Action label={t("Erase")} icon="erase" sure={t("Erase this message for everyone?")} run={() => del(path)} />
);

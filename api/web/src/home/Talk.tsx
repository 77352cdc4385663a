// The family's chat, and a thread with the model.
import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { firstOf } from "../api";
import type { Line } from "../generated";
import { t, when } from "../i18n";
import { useLoad } from "../live";
import { mail } from "../outbox";
import { Empty, Erase, MessageBox, Paragraph, SendButton, Show, Unsent, useDraft } from "../ui";

interface Props {
  path: string;
  event: string;
  own: string;
  nameOf: (by: string) => string;
  empty: string;
  mayErase?: (by: string) => boolean;
  children?: ComponentChildren;
}

const PAGE = 100;

function Box({ path }: { path: string }) {
  const [text = "", setText] = useDraft<string>(path);
  function send(event: Event) {
    event.preventDefault();
    const box = (event.currentTarget as Element).closest("form")!.querySelector("textarea")!;
    if (!box.value.trim()) return;
    mail({ place: path, path, text: box.value, fields: { text: box.value }, files: [] });
    setText((box.value = ""));
  }
  return (
    <form class="composer" onSubmit={send}>
      <Unsent place={path} />
      <div class="row">
        <MessageBox
          aria-label={t("Message")}
          placeholder={t("Message")}
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
          send={send}
        />
        <SendButton />
      </div>
    </form>
  );
}

export function Talk({ path, event, own, nameOf, empty, mayErase, children }: Props) {
  const [wanted] = useState({ pages: 1 });
  const lines = useLoad(() => firstOf<Line>(path, {}, wanted.pages * PAGE, PAGE), [path], [event]);
  return (
    <>
      <div class="messages">
        <div class="scroll from-the-end" tabIndex={0} role="log" aria-label={t("Messages")}>
          <div>
            <Show of={lines}>
              {({ items, next }) => (
                <>
                  {next && <button onClick={() => (wanted.pages++, lines.reload())}>{t("Show more")}</button>}
                  {!items.length && <Empty>{empty}</Empty>}
                  {items.toReversed().map(({ id, by, text, sent_at }) => (
                    <div key={id} class={`message ${by == own ? "own" : ""}`}>
                      <div class="beside">
                        <div class={`bubble ${by == "assistant" ? "by-agent" : ""}`}>
                          {by != own && (
                            <strong class="writer">
                              <bdi>{nameOf(by)}</bdi>
                            </strong>
                          )}
                          <Paragraph text={text} />
                          <p class="meta">{when(sent_at)}</p>
                        </div>
                        {mayErase?.(by) && (
                          <div class="acts">
                            <Erase path={`${path}/${id}`} />
                          </div>
                        )}
                      </div>
                    </div>
                  ))}
                </>
              )}
            </Show>
            {children}
          </div>
        </div>
      </div>
      <Box path={path} />
    </>
  );
}

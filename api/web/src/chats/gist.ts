import { recordOf } from "../calls/record";
import { t } from "../i18n";
import type { Message } from "../generated";

/** A peer may put anything in any field. */
export const textIn = (value: unknown) => (typeof value == "string" ? value : "");
export const isChat = (message: Message) => message.type == "chat" && typeof message.body?.text == "string";

/** A message in one line. */
export function gist(message: Message): string {
  if (message.void) return `${t("Cut off: does not count")} · ${gist({ ...message, void: false })}`;
  const { erased, body, attachments, type } = message;
  if (erased) return t("This message was erased.");
  const call = recordOf(message);
  if (call) return call;
  const results = type == "task.result" || type == "tool.result" ? t("Result") : type;
  return (textIn(body?.text) || textIn(body?.title) || attachments[0]?.name || textIn(body?.name) || results).slice(
    0,
    200,
  );
}

import { t } from "../i18n";
import { isMe } from "../people";
import type { Message } from "../generated";

export const duration = (seconds: number) =>
  `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;

/** The caller writes it. */
export function recordOf({ type, body, from }: Message) {
  if (type != "call") return;
  if (body?.outcome == "answered" && body.seconds >= 0) return `${t("Call")} · ${duration(+body.seconds)}`;
  if (body?.outcome == "rejected") return t("Declined call");
  if (!["missed", "busy"].includes(body?.outcome)) return;
  return !isMe(from) ? t("Missed call") : body.outcome == "busy" ? t("They were in another call") : t("No answer");
}

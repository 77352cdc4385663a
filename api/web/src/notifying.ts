// Telling of what comes while its conversation is out of sight.
import { effect } from "@preact/signals";
import { gist } from "./chats/gist";
import { t } from "./i18n";
import { isPhone } from "./kept";
import { ERASURES, on, together } from "./live";
import { overruling } from "./oversight/Oversight";
import { isMe, nameOf, placeOf, unread } from "./people";
import { go, route } from "./route";
import type { Approval, Message } from "./generated";
import { say } from "./ui/actions";

export function notify(title: string, body: string, ...where: string[]) {
  const isSeen = document.hasFocus() && where.every((part, index) => route.value[index] == part);
  // A phone has pushes instead, and may not make these.
  if (isPhone || isSeen || globalThis.Notification?.permission != "granted") return;
  const shown = new Notification(title, { body, tag: where.join(), icon: "/icon.svg" });
  shown.onclick = () => {
    focus();
    go(...where);
  };
  return shown;
}

export function notifying() {
  // One of a conversation takes the place of the one before.
  const newest = new Map<string, { id: string; shown: Notification }>();
  return together(
    effect(() => void (document.title = unread.value ? `(${unread.value}) Kithmesh` : "Kithmesh")),
    on(["message"], (message: Message) => {
      if (isMe(message.from) && !message.agent) return;
      const shown = notify(nameOf(message.from), gist(message), "chats", placeOf(message));
      if (shown) newest.set(placeOf(message), { id: message.id, shown });
    }),
    on(ERASURES, (gone) => newest.forEach(({ id, shown }) => id == gone.id && shown.close())),
    on(["cut"], ({ room, writer, void: count }) => {
      const [title, body] = [room ? nameOf(writer) : t("Devices"), t("Cut off: {count}", { count })];
      say(`${title} · ${body}`);
      notify(title, body, ...(room ? ["chats", room, "members"] : ["settings", "devices"]));
    }),
    on(["approval"], (approval: Approval) => {
      if (approval.state == "pending") notify(t("Approvals"), approval.reason, "approvals");
      else if (approval.overruled) {
        say(overruling(approval));
        notify(t("Approvals"), overruling(approval), "approvals");
      }
    }),
  );
}

import { useCallback } from "preact/hooks";
import { at, post } from "../api";
import { t } from "../i18n";
import { contacts, isMe, isOnline, isRoom, nameOf, rooms } from "../people";
import { History } from "../rooms/History";
import { Members } from "../rooms/Members";
import { SharedText } from "../rooms/SharedText";
import type { Message, Room } from "../generated";
import { Action, Chip, Header, Name, Tabs } from "../ui";
import { word } from "../words";
import { Composer } from "./Composer";
import { Messages } from "./Messages";
import { Thread } from "./Thread";
import { useWriting } from "./writing";
import { call, dial } from "../calls/call";

function Talk({ place, thread, mayWrite }: { place: string; thread?: string; mayWrite: boolean }) {
  const writing = useWriting(place);
  const reply = useCallback(
    ({ id, from, agent, to_agent }: Message) => writing.change({ answers: { id, from, agent, to_agent } }),
    [],
  );
  return (
    <div class={`talk ${thread ? "threaded" : ""}`}>
      <div class="pane" {...writing.dropping}>
        <Messages place={place} reply={reply} />
        {mayWrite && <Composer place={place} writing={writing} />}
      </div>
      {thread && <Thread key={thread} place={place} id={thread} mayWrite={mayWrite} />}
    </div>
  );
}

const Invited = ({ room }: { room: Room }) => (
  <div class="empty">
    <p>
      {room.invited_by
        ? t("{name} has invited you.", { name: nameOf(room.invited_by) })
        : t("Waiting for a member to come online.")}
    </p>
    {room.state == "invited" && (
      <Action label={t("Accept")} kind="primary" run={() => post(at`/rooms/${room.id}/accept`)} />
    )}
    <Action label={t("Decline")} run={() => post(at`/rooms/${room.id}/leave`)} />
  </div>
);

export function Conversation({ place, tab = "", thread }: { place: string; tab?: string; thread?: string }) {
  const room = rooms.value.find((each) => each.id == place);
  const contact = contacts.value.find((each) => each.address == place);
  const isSpent = contact && contact.state != "accepted" && contact.invite && contact.invite != "accepted";
  const isOutside = room?.state == "invited" || room?.state == "pending";
  const mayWrite = !room || room.state == "joined";
  const tabs = { "": t("Chat"), text: t("Text"), history: t("History"), members: t("Members") };
  return (
    <>
      <Header title={isMe(place) ? t("Notes to self") : <Name of={place} />} back={["chats"]}>
        {room && !mayWrite && <Chip state={room.state} />}
        {!isRoom(place) && !isMe(place) && <span class="quiet">{word(isOnline(place) ? "online" : "offline")}</span>}
        {contact?.trust == "direct" && (call.value?.state ?? "ended") == "ended" && (
          <Action icon="call" label={t("Call")} run={() => dial(place)} />
        )}
      </Header>
      {(isSpent || room?.state == "refused") && (
        <p class="banner">{t("That link no longer works. Ask for a new one.")}</p>
      )}
      {contact && contact.state != "accepted" && (
        <p class="banner">{t("They have not accepted you yet. What you write waits for them.")}</p>
      )}
      {room && !isOutside && (
        <Tabs label={room.name} base={["chats", place]} tabs={tabs} current={Object.hasOwn(tabs, tab) ? tab : ""} />
      )}
      {room && isOutside ? (
        <Invited room={room} />
      ) : room && tab == "text" ? (
        <SharedText room={room} />
      ) : room && tab == "history" ? (
        <History room={room} />
      ) : room && tab == "members" ? (
        <Members room={room} />
      ) : (
        <Talk place={place} thread={tab == "thread" ? thread : undefined} mayWrite={mayWrite} />
      )}
    </>
  );
}

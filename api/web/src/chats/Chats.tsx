import { useState } from "preact/hooks";
import { post } from "../api";
import { t, when } from "../i18n";
import { ERASURES } from "../live";
import { conversations, friends, isMe, isOnline, me, named, newestFirst, placeOf, requests, rooms } from "../people";
import { go, route } from "../route";
import type { Message, Room } from "../generated";
import {
  Avatar,
  Badge,
  Chip,
  Empty,
  Entry,
  FormOpener,
  Header,
  More,
  Name,
  Opener,
  SearchBox,
  Spinner,
  Split,
} from "../ui";
import { Connect } from "./Connect";
import { Conversation } from "./Conversation";
import { gist } from "./gist";
import { Requests } from "./Requests";

function Place(props: { place: string; last?: Message; unread?: number; to: string[]; current?: boolean }) {
  const { place, last } = props;
  const state = rooms.value.find((room) => room.id == place)?.state ?? "joined";
  return (
    <li>
      <Entry to={props.to} current={props.current}>
        <Avatar of={place} />
        <span class="grow">
          <span class="line">
            <strong>{isMe(place) ? t("Notes to self") : <Name of={place} />}</strong>
            {isOnline(place) && <span class="unseen">{t("Online")}</span>}
            {last && <time class="quiet">{when(last.sent_at)}</time>}
          </span>
          <span class="line">
            <span class="quiet" dir="auto">
              {last ? gist(last) : t("No messages yet.")}
            </span>
            {state != "joined" && <Chip state={state} />}
            <Badge count={props.unread ?? 0} />
          </span>
        </span>
      </Entry>
    </li>
  );
}

function Places({ current }: { current?: string }) {
  if (!conversations.value) return <Spinner />;
  const spoken = newestFirst(conversations.value);
  const taken = new Set(spoken.map((each) => each.peer));
  const open = rooms.value.filter((room) => ["joined", "invited", "pending"].includes(room.state));
  const silent = [...open.map((room) => room.id), ...friends.value.map((each) => each.address), me.value!.address];
  return (
    <>
      <ul>
        {requests.value.length > 0 && (
          <li>
            <Entry to={["chats", "requests"]} current={current == "requests"}>
              <strong class="grow">{t("Requests")}</strong>
              <Badge count={requests.value.length} />
            </Entry>
          </li>
        )}
        {[...spoken, ...silent.filter((id) => !taken.has(id)).map((peer) => ({ peer }))].map((each) => (
          <Place key={each.peer} {...each} place={each.peer} to={["chats", each.peer]} current={each.peer == current} />
        ))}
      </ul>
      {!friends.value.length && <Empty>{t("Press + to invite a friend, or to paste their link.")}</Empty>}
    </>
  );
}

const NewRoom = () => (
  <FormOpener
    title={t("New room")}
    fields={[
      { name: "name", label: t("Room name") },
      { name: "members", label: t("Members"), kind: "several", options: named(friends.value) },
    ]}
    submit={t("Make a room")}
    run={async (given) => go("chats", (await post<Room>("/rooms", given)).id)}
  />
);

function Sidebar({ current }: { current?: string }) {
  const [words, setWords] = useState("");
  return (
    <>
      <Header title={t("Chats")}>
        <NewRoom />
        <Opener title={t("Connect with someone")} icon="plus">
          {(close) => <Connect done={close} />}
        </Opener>
      </Header>
      <SearchBox label={t("Search messages")} value={words} search={setWords} />
      <div class="scroll">
        {words ? (
          <More<Message> path="/search" query={{ q: words }} events={ERASURES} empty={t("Nothing was found.")}>
            {(hit) => (
              <Place key={hit.id} place={placeOf(hit)} last={hit} to={["chats", placeOf(hit), "thread", hit.id]} />
            )}
          </More>
        ) : (
          <Places current={current} />
        )}
      </div>
    </>
  );
}

export function Chats() {
  const [, place, tab, thread] = route.value;
  const pane =
    place == "requests" ? <Requests /> : place && <Conversation key={place} place={place} tab={tab} thread={thread} />;
  return (
    <Split pane={pane} empty={t("Choose a conversation.")}>
      <Sidebar current={place} />
    </Split>
  );
}

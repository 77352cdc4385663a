import { at } from "../api";
import { t, when } from "../i18n";
import type { Doc, DocumentChange, Room } from "../generated";
import { Avatar, Body, Get, Json, More, Name, Opener, Row } from "../ui";
import { PATH } from "./editing";

const Version = ({ room, head }: { room: string; head: string }) => (
  <Get<Doc> path={at`/rooms/${room}/doc`} query={{ heads: head }}>
    {({ value: { [PATH]: text, ...rest } }) => (
      <>
        {text != null && <Json value={text} />}
        {Object.keys(rest).length > 0 && <Json value={rest} />}
      </>
    )}
  </Get>
);

const effects = ({ effects }: DocumentChange) =>
  effects
    .filter(({ value }) => !value || typeof value != "object")
    .slice(0, 4)
    .map(({ op, path, value, deleted }) => (
      <span class="effect">
        {path[0] != PATH && <code>{path.join(".")}</code>}
        {(deleted > 0 || op == "delete") && <del>−{deleted || ""}</del>}
        {typeof value != "object" && value !== "" && <ins dir="auto">{String(value).slice(0, 120)}</ins>}
      </span>
    ));

export const History = ({ room }: { room: Room }) => (
  <Body>
    <More<DocumentChange>
      path={at`/rooms/${room.id}/doc/history`}
      query={{ order: "desc" }}
      empty={t("Nobody has written here yet.")}
    >
      {(change) => (
        <Row
          key={change.head}
          lead={<Avatar of={change.author} />}
          title={<Name of={change.author} />}
          beside={<time class="quiet">{when(change.time)}</time>}
          detail={effects(change)}
        >
          {change.void && <span class="chip warn">{t("Cut off: does not count")}</span>}
          <Opener title={t("This version")}>{() => <Version room={room.id} head={change.head} />}</Opener>
        </Row>
      )}
    </More>
  </Body>
);

import { useState } from "preact/hooks";
import { all, at, call, del, post } from "../api";
import { t } from "../i18n";
import { useLoad } from "../live";
import { friends, isMe, nameOf, named } from "../people";
import type { Invitation, Member, Room } from "../generated";
import { Action } from "../ui/actions";
import { Avatar, Body, Name, Row, Section, Show } from "../ui/bits";
import { CutOff } from "../ui/CutOff";
import { Form } from "../ui/Form";
import { Secret } from "../ui/Secret";
import { word } from "../words";

export function Members({ room }: { room: Room }) {
  const base = at`/rooms/${room.id}`;
  const members = useLoad(() => all<Member>(`${base}/members`), [room.id], ["room"]);
  const [link, setLink] = useState<Invitation>();
  const isIn = room.state == "joined";
  const [isCreator, isAdmin] = [isIn && isMe(room.creator ?? ""), isIn && room.admins.some(isMe)];
  const options = named(friends.value.filter((each) => !room.members.includes(each.address)));
  return (
    <Body>
      <Show of={members}>
        {(listed) => (
          <ul class="list">
            {listed.map(({ address, name, role }) => (
              <Row
                key={address}
                lead={<Avatar of={address} />}
                title={<Name of={address} claimed={name} />}
                detail={word(role)}
              >
                {isCreator && role != "creator" && (
                  <Action run={() => call(role == "admin" ? "DELETE" : "PUT", `${base}/admins/${address}`)}>
                    {role == "admin" ? t("Make a member") : t("Make an admin")}
                  </Action>
                )}
                {(role == "member" ? isAdmin : isCreator) && !isMe(address) && (
                  <Action
                    kind="danger"
                    sure={t("Remove {name}?", { name: nameOf(address) })}
                    run={() => del(`${base}/members/${address}`)}
                  >
                    {t("Remove")}
                  </Action>
                )}
              </Row>
            ))}
            {Object.entries(room.void).map(([address, count]) => (
              <Row key={`void ${address}`} lead={<Avatar of={address} />} title={<Name of={address} />}>
                <CutOff count={count} author={address} room={room.id}>
                  {(close) =>
                    isAdmin && (
                      <Action kind="primary" run={() => del(`${base}/members/${address}?keep_later=true`).then(close)}>
                        {t("Accept all")}
                      </Action>
                    )
                  }
                </CutOff>
              </Row>
            ))}
          </ul>
        )}
      </Show>
      {isAdmin && (
        <Section title={t("Invite")}>
          {options.length > 0 && (
            <Form
              inline
              fields={[{ name: "address", label: t("Contact"), kind: "select", options }]}
              submit={t("Invite")}
              run={(given) => post(`${base}/members`, given)}
            />
          )}
          {link ? (
            <Secret label={t("Invite link")} text={link.link} scan />
          ) : (
            <div>
              <Action run={async () => setLink(await post(`${base}/links`))}>{t("Make an invite")}</Action>
            </div>
          )}
        </Section>
      )}
      {isIn && (
        <div>
          <Action kind="danger" sure={t("Leave this room?")} run={() => post(`${base}/leave`)}>
            {t("Leave")}
          </Action>
        </div>
      )}
    </Body>
  );
}

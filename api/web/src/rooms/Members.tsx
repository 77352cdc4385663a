import { all, at, call, del, post } from "../api";
import { t } from "../i18n";
import { useLoad } from "../live";
import { friends, isMe, nameOf, named } from "../people";
import type { Invitation, Member, Room } from "../generated";
import { Action, Avatar, Body, CutOff, Form, Name, NewSecret, Remove, Row, Section, Show } from "../ui";
import { word } from "../words";

export function Members({ room }: { room: Room }) {
  const base = at`/rooms/${room.id}`;
  const members = useLoad(() => all<Member>(`${base}/members`), [room.id], ["room"]);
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
                  <Action
                    label={role == "admin" ? t("Make a member") : t("Make an admin")}
                    run={() => call(role == "admin" ? "DELETE" : "PUT", `${base}/admins/${address}`)}
                  />
                )}
                {(role == "member" ? isAdmin : isCreator) && !isMe(address) && (
                  <Remove name={nameOf(address)} path={`${base}/members/${address}`} />
                )}
              </Row>
            ))}
            {Object.entries(room.void).map(([address, count]) => (
              <Row key={`void ${address}`} lead={<Avatar of={address} />} title={<Name of={address} />}>
                <CutOff count={count} author={address} room={room.id}>
                  {(close) =>
                    isAdmin && (
                      <Action
                        label={t("Accept all")}
                        kind="primary"
                        run={() => del(`${base}/members/${address}?keep_later=true`).then(close)}
                      />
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
          <NewSecret
            button={t("Make an invite")}
            make={async () => (await post<Invitation>(`${base}/links`)).link}
            label={t("Invite link")}
            scan
          />
        </Section>
      )}
      {isIn && (
        <div>
          <Action label={t("Leave")} kind="danger" sure={t("Leave this room?")} run={() => post(`${base}/leave`)} />
        </div>
      )}
    </Body>
  );
}

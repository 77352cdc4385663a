import { all, at, del, post } from "../api";
import { size, t } from "../i18n";
import { useLoad } from "../live";
import { nameOf } from "../people";
import type { Invitation, Mailbox, Tenant } from "../generated";
import { Action, Chip, Form, More, Name, NewSecret, Remove, Row, Section, Show } from "../ui";

export function Mailboxes() {
  const boxes = useLoad(() => all<Mailbox>("/mailboxes"), [], [], 2);
  const usage = (box: Mailbox) =>
    box.own && box.quota
      ? `${size(box.used ?? 0)} / ${size(box.quota)}`
      : box.owners.map((id) => nameOf(id)).join(", ");
  return (
    <>
      <Section title={t("Where mail waits while you are away")}>
        <Show of={boxes} empty={t("No mailbox yet.")}>
          {(items) => (
            <ul class="list">
              {items.map((box) => (
                <Row key={box.id} title={<code>{box.endpoints.join(", ")}</code>} detail={box.error ?? usage(box)}>
                  <Chip state={box.state} />
                  {box.own && (
                    <Action
                      label={t("Remove")}
                      kind="danger"
                      sure={t("Stop using this mailbox?")}
                      run={() => del(at`/mailboxes/${box.id}`)}
                    />
                  )}
                </Row>
              ))}
            </ul>
          )}
        </Show>
        <Form
          inline
          fields={[{ name: "link", label: t("A mailbox's link"), hint: "kith://…" }]}
          submit={t("Add")}
          run={(given) => post("/mailboxes", given)}
        />
      </Section>
      <Section title={t("Hold mail for others")}>
        <More<Tenant> path="/mailbox/tenants" empty={t("Nobody yet.")}>
          {({ address, used, quota }) => (
            <Row key={address} title={<Name of={address} />} detail={`${size(used)} / ${size(quota)}`}>
              <Remove name={nameOf(address)} path={at`/mailbox/tenants/${address}`} />
            </Row>
          )}
        </More>
        <NewSecret
          button={t("Make a link")}
          make={async () => (await post<Invitation>("/mailbox/links")).link}
          label={t("A mailbox's link")}
        />
      </Section>
    </>
  );
}

import { at, patch } from "../api";
import { Connect } from "../chats/Connect";
import { t } from "../i18n";
import { contacts, nameOf } from "../people";
import { Avatar, Choice, Empty, FormOpener, Name, Opener, Row } from "../ui";
import { type Option, word } from "../words";

export function Contacts() {
  const tiers = ["direct", "referred", "public", "blocked"].map((tier): Option => [
    tier,
    word(tier == "public" ? "stranger" : tier),
  ]);
  return (
    <>
      <div>
        <Opener title={t("Connect with someone")}>{(close) => <Connect done={close} />}</Opener>
      </div>
      {!contacts.value.length && <Empty>{t("Nobody yet.")}</Empty>}
      <ul class="list">
        {contacts.value.map(({ address, alias, trust, state }) => {
          const change = (fields: unknown) => patch(at`/contacts/${address}`, fields);
          return (
            <Row
              key={address}
              lead={<Avatar of={address} />}
              title={<Name of={address} />}
              beside={state != "accepted" && <span class="chip">{t("Pending")}</span>}
              detail={<code>{address}</code>}
            >
              <Choice
                label={t("Trust in {name}", { name: nameOf(address) })}
                value={trust}
                options={tiers}
                run={(trust) => change({ trust })}
              />
              <FormOpener
                title={t("Rename")}
                fields={[{ name: "alias", label: t("What you call them"), value: alias ?? "" }]}
                submit={t("Save")}
                run={change}
              />
            </Row>
          );
        })}
      </ul>
      <p class="quiet">
        {t(
          "Contacts can write to you and use what you offer. The referred can read what is for friends, and need your approval for the rest.",
        )}
      </p>
    </>
  );
}

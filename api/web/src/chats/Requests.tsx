import { at, patch } from "../api";
import { t } from "../i18n";
import { nameOf, requests } from "../people";
import { go } from "../route";
import { Action, Avatar, Empty, Name, Paragraph, Row, Subpage } from "../ui";
import { gist, isChat } from "./gist";

const trust = (address: string, trust: string) => patch(at`/contacts/${address}`, { trust });

/** Only their words are shown: a stranger's file is not fetched. */
export const Requests = () => (
  <Subpage title={t("Requests")} back={["chats"]}>
    {!requests.value.length && <Empty>{t("Nobody is waiting.")}</Empty>}
    {requests.value.map(({ address, contact, messages }) => (
      <div class="card stack" key={address}>
        <ul>
          <Row
            lead={<Avatar of={address} claimed={contact.name} />}
            title={<Name of={address} claimed={contact.name} />}
            detail={<code>{address}</code>}
          >
            <Action
              label={t("Accept")}
              kind="primary"
              run={async () => (await trust(address, "direct"), go("chats", address))}
            />
            {contact.introduced_by && !messages.length && (
              <Action label={t("Decline")} run={() => trust(address, "public")} />
            )}
            <Action label={t("Block")} run={() => trust(address, "blocked")} />
          </Row>
        </ul>
        {contact.introduced_by && (
          <p class="quiet">{t("Introduced by {name}", { name: nameOf(contact.introduced_by) })}</p>
        )}
        {messages.map((message) => (
          <Paragraph kind="bubble" text={isChat(message) ? message.body.text : gist(message)} />
        ))}
      </div>
    ))}
  </Subpage>
);

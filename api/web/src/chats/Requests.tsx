import { at, patch } from "../api";
import { t } from "../i18n";
import { nameOf, requests } from "../people";
import { go } from "../route";
import { Action } from "../ui/actions";
import { Avatar, Body, Empty, Header, Name, Row } from "../ui/bits";
import { gist, isChat } from "./gist";

const trust = (address: string, trust: string) => patch(at`/contacts/${address}`, { trust });

/** Only their words are shown: a stranger's file is not fetched. */
export const Requests = () => (
  <>
    <Header title={t("Requests")} back={["chats"]} level={2} />
    <Body>
      {!requests.value.length && <Empty>{t("Nobody is waiting.")}</Empty>}
      {requests.value.map(({ address, contact, messages }) => (
        <div class="card stack" key={address}>
          <ul>
            <Row
              lead={<Avatar of={address} claimed={contact.name} />}
              title={<Name of={address} claimed={contact.name} />}
              detail={<code>{address}</code>}
            >
              <Action kind="primary" run={async () => (await trust(address, "direct"), go("chats", address))}>
                {t("Accept")}
              </Action>
              {contact.introduced_by && !messages.length && (
                <Action run={() => trust(address, "public")}>{t("Decline")}</Action>
              )}
              <Action run={() => trust(address, "blocked")}>{t("Block")}</Action>
            </Row>
          </ul>
          {contact.introduced_by && (
            <p class="quiet">{t("Introduced by {name}", { name: nameOf(contact.introduced_by) })}</p>
          )}
          {messages.map((message) => (
            <p class="bubble" dir="auto">
              {isChat(message) ? message.body.text : gist(message)}
            </p>
          ))}
        </div>
      ))}
    </Body>
  </>
);

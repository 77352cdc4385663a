import { useEffect, useState } from "preact/hooks";
import { post } from "../api";
import { day, t } from "../i18n";
import { on } from "../live";
import { go } from "../route";
import type { Contact, Invitation, Room } from "../generated";
import { Action, Form, Secret } from "../ui";

export function Connect({ done }: { done: () => void }) {
  const [invite, setInvite] = useState<Invitation>();
  const arrive = (place: string) => (go("chats", place), done());
  useEffect(() => invite && on(["contact"], (who: Contact) => who.trust == "direct" && arrive(who.address)), [invite]);
  async function add({ link, alias }: Record<string, string>) {
    if (link.includes("kith://room/")) return arrive((await post<Room>("/rooms/join", { link })).id);
    arrive((await post<Contact>("/contacts", { link, alias: alias || null })).address);
  }
  return (
    <>
      {invite ? (
        <>
          <Secret label={t("Invite link")} text={invite.link} scan />
          <p class="quiet">{t("For one person, until {date}.", { date: day(invite.expires_at) })}</p>
        </>
      ) : (
        <Action label={t("Make an invite")} kind="primary" run={async () => setInvite(await post("/invites"))} />
      )}
      <hr />
      <Form
        fields={[
          { name: "link", label: t("Or paste a link that you were given"), hint: "kith://…" },
          { name: "alias", label: t("What you call them"), required: false },
        ]}
        submit={t("Add")}
        run={add}
      />
    </>
  );
}

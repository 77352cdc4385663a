import { useState } from "preact/hooks";
import { at, del, post } from "../api";
import { day, t } from "../i18n";
import { nameOf } from "../people";
import type { Invitation, KioskState, RosterPreview, Signed, Team, TeamLink } from "../generated";
import { Action, Chip, Form, Get, More, Remove, Row, Secret, Section } from "../ui";

async function textOf(file: File) {
  const bytes = await file.arrayBuffer();
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Error(t("That file is not UTF-8. Save it as CSV UTF-8."));
  }
}

async function join({ file }: { file?: File }) {
  const roster = await textOf(file!);
  const { team, added } = await post<RosterPreview>("/teams/preview", { roster });
  const asked = t("Take the roster {team}, signed by {signer}? New contacts: {count}.", {
    team: team.name,
    signer: `${nameOf(team.signer)} (${team.signer})`,
    count: added.length,
  });
  if (confirm(asked)) await post("/teams", { roster, signer: team.signer });
}

async function sign({ name, file }: { name?: string; file?: File }) {
  const { roster } = await post<Signed>("/teams/sign", { name, members: await textOf(file!) });
  const href = URL.createObjectURL(new Blob([roster], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: `${name}.roster` }).click();
}

export function Teams() {
  const [link, setLink] = useState<Invitation>();
  return (
    <>
      <Section title={t("One link for many")}>
        <More<TeamLink> path="/team-links" events={["contact"]} empty={t("No links yet.")}>
          {(each) => (
            <Row
              key={each.id}
              title={<bdi>{each.label || each.id.slice(0, 8)}</bdi>}
              beside={<Chip state={each.state} />}
              detail={`${each.joined.length} / ${each.uses} · ${day(each.expires_at)}`}
            >
              {each.state == "open" && (
                <Action label={t("Revoke")} kind="danger" run={() => del(at`/team-links/${each.id}`)} />
              )}
            </Row>
          )}
        </More>
        {link && <Secret label={t("Invite link")} text={link.link} scan />}
        <Form
          inline
          fields={[
            { name: "label", label: t("Name"), required: false },
            { name: "uses", label: t("How many people"), kind: "number", value: "10" },
          ]}
          submit={t("Make a link")}
          run={async ({ label, uses }) => setLink(await post("/team-links", { label, uses: +uses }))}
        />
      </Section>
      <Section title={t("Rosters")}>
        <More<Team> path="/teams" empty={t("No rosters yet.")}>
          {(team) => (
            <Row
              key={team.id}
              title={<bdi>{team.name}</bdi>}
              detail={`${t("Members")}: ${team.size} · ${nameOf(team.signer)}`}
            >
              {team.state == "left" ? (
                <Chip state="left" />
              ) : (
                <Remove label={t("Leave")} name={team.name} path={at`/teams/${team.id}`} />
              )}
            </Row>
          )}
        </More>
        <Form
          inline
          fields={[{ name: "file", label: t("A roster that you were given"), kind: "file" }]}
          submit={t("Import")}
          run={join}
        />
        <Form
          inline
          fields={[
            { name: "name", label: t("Team") },
            { name: "file", label: t("Members, as CSV or JSON"), kind: "file" },
          ]}
          submit={t("Sign")}
          run={sign}
        />
      </Section>
      <Section title={t("Kiosk")}>
        <p class="quiet">{t("A page that shows a new invite to each who presses its button.")}</p>
        <Get<KioskState> path="/kiosk">
          {({ url }) => (
            <div class="tools">
              {url && (
                <a href={url} target="_blank" rel="noopener noreferrer">
                  {url}
                </a>
              )}
              <Action label={url ? t("Turn off") : t("Turn on")} run={() => (url ? del("/kiosk") : post("/kiosk"))} />
            </div>
          )}
        </Get>
      </Section>
    </>
  );
}

import { useState } from "preact/hooks";
import { at, del, get, post } from "../api";
import { day, t } from "../i18n";
import { useLoad } from "../live";
import { nameOf } from "../people";
import type { Invitation, KioskState, RosterPreview, SignedRoster, Team, TeamLink } from "../generated";
import { Action } from "../ui/actions";
import { Chip, Row, Section, Show } from "../ui/bits";
import { Form } from "../ui/Form";
import { More } from "../ui/More";
import { Secret } from "../ui/Secret";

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
  const { roster } = await post<SignedRoster>("/teams/sign", { name, members: await textOf(file!) });
  const href = URL.createObjectURL(new Blob([roster], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: `${name}.roster` }).click();
}

export function Teams() {
  const [link, setLink] = useState<Invitation>();
  const kiosk = useLoad(() => get<KioskState>("/kiosk"), []);
  return (
    <>
      <Section title={t("One link for many")}>
        <More<TeamLink> path="/team-links" events={["contact"]} empty={t("No links yet.")}>
          {(each) => (
            <Row
              key={each.id}
              title={
                <>
                  <bdi>{each.label || each.id.slice(0, 8)}</bdi> <Chip state={each.state} />
                </>
              }
              detail={`${each.joined.length} / ${each.uses} · ${day(each.expires_at)}`}
            >
              {each.state == "open" && (
                <Action kind="danger" run={() => del(at`/team-links/${each.id}`)}>
                  {t("Revoke")}
                </Action>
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
                <Action
                  kind="danger"
                  sure={t("Remove {name}?", { name: team.name })}
                  run={() => del(at`/teams/${team.id}`)}
                >
                  {t("Leave")}
                </Action>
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
        <Show of={kiosk}>
          {({ url }) => (
            <div class="tools">
              {url && (
                <a href={url} target="_blank" rel="noopener noreferrer">
                  {url}
                </a>
              )}
              <Action run={() => (url ? del("/kiosk") : post("/kiosk"))}>{url ? t("Turn off") : t("Turn on")}</Action>
            </div>
          )}
        </Show>
      </Section>
    </>
  );
}

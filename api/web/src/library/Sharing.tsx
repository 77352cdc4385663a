// Saying who may see a note, and seeing the vault as they do.
import { useState } from "preact/hooks";
import { all, at, put } from "../api";
import { t } from "../i18n";
import { useLoad } from "../live";
import { contacts, nameOf, named } from "../people";
import type { Listed, Marked, Moved, Note, Seen } from "../generated";
import { Body, Choice, Get, Header, More, Opener, Row, say } from "../ui";
import { type Option, choices, word } from "../words";
import { Reading } from "./Reading";

// Outside edits make no event.
export const RESCAN_SECONDS = 3;
export const parentOf = (path: string) => path.slice(0, Math.max(0, path.lastIndexOf("/")));

/** Asks first, if the node says that the change would let more people read anything. */
export function mayOpen({ opened, opened_to }: Moved) {
  const audiences: Record<string, string> = { public: t("Anyone who has your card"), friends: word("friends") };
  const names = opened_to.map((each) => audiences[each] ?? nameOf(each)).join(", ");
  return !opened || confirm(t("Files that this opens: {count}. To: {names}. Go on?", { count: opened, names }));
}

export function Sensitivity({ of, label }: { of: Listed | Note; label: string }) {
  // A note lacks its level only when it is a peer's.
  const [{ path, mark }, sensitivity] = [of, of.sensitivity!];
  async function set(chosen: string) {
    const change = { path, sensitivity: chosen || null };
    const planned = await put<Marked>("/vault/sensitivity", { ...change, dry_run: true });
    // What is put in an empty folder later is public too.
    const isSure =
      chosen == "public" && !planned.opened ? confirm(t("Let anyone who has your card read this?")) : mayOpen(planned);
    if (!isSure) return;
    const now = await put<Marked>("/vault/sensitivity", change);
    if (chosen && now.sensitivity != chosen) say(t("It stays private, because of its frontmatter."));
    else if (now.others) say(t("Files in it that have another level: {count}.", { count: now.others }));
  }
  // What is selected always names the level that holds, and each level can be chosen to pin it.
  const isPinned = mark == sensitivity;
  const unpinned = isPinned ? t("As its folder") : t("{level} (not set here)", { level: word(sensitivity) });
  const options = [...choices("private", "friends", "public"), ["", unpinned] as Option];
  return <Choice label={label} value={isPinned ? sensitivity : ""} options={options} run={set} />;
}

export function FolderSensitivity({ path }: { path: string }) {
  const { value } = useLoad(
    async () => (await all<Listed>("/vault/files", { folder: parentOf(path) })).find((each) => each.path == path),
    [path],
    [],
    RESCAN_SECONDS,
  );
  return value ? <Sensitivity of={value} label={t("Who may see this folder")} /> : null;
}

const AsSeen = ({ who, path }: { who: string; path: string }) => (
  <Get<Note> path={at`/vault/preview/${path}`} query={{ as: who }}>
    {(note) => <Reading note={note} />}
  </Get>
);

export function ViewAs() {
  const [who, setWho] = useState("friends");
  const options: Option[] = [["friends", word("friends")], ["public", word("stranger")], ...named(contacts.value)];
  return (
    <>
      <Header title={t("View as…")} back={["library"]}>
        <Choice label={t("View as…")} value={who} options={options} run={async (chosen) => setWho(chosen)} />
      </Header>
      <Body>
        <More<Seen> path="/vault/preview" query={{ as: who }} empty={t("They get nothing.")}>
          {({ path, answers, copied }) => (
            <Row key={path} title={<bdi>{path}</bdi>} detail={copied && t("They get a copy.")}>
              {answers && <Opener title={t("As they see it")}>{() => <AsSeen who={who} path={path} />}</Opener>}
            </Row>
          )}
        </More>
      </Body>
    </>
  );
}

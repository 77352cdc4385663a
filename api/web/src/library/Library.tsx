import { useState } from "preact/hooks";
import { all, at, put } from "../api";
import { t } from "../i18n";
import { useLoad } from "../live";
import { status } from "../people";
import { go, route } from "../route";
import type { Hit, Listed, Note } from "../generated";
import { Body, Chip, Entry, Form, FormOpener, Header, Icon, Link, More, SearchBox, Section, Show, Split } from "../ui";
import { Ask, TheirNote } from "./Ask";
import { NoteEditor } from "./NoteEditor";
import { FolderSensitivity, parentOf, RESCAN_SECONDS, ViewAs } from "./Sharing";
import { VaultNotices } from "./VaultNotices";

function Folder({ folder, current }: { folder: string; current?: string }) {
  const listed = useLoad(() => all<Listed>("/vault/files", { folder }), [folder], [], RESCAN_SECONDS);
  return (
    <>
      {folder && (
        <Entry to={["library", "folder", parentOf(folder)]}>
          <Icon name="back" />
          <strong class="grow">
            <bdi>{folder}</bdi>
          </strong>
        </Entry>
      )}
      <Show of={listed} empty={t("This folder is empty.")}>
        {(items) => (
          <ul>
            {items.map((each) => (
              <li key={each.path}>
                <Entry
                  to={["library", each.kind == "folder" ? "folder" : "note", each.path]}
                  current={each.path == current}
                >
                  <Icon name={each.kind == "folder" ? "folder" : "file"} />
                  <bdi class="grow">{each.path.split("/").at(-1)!.replace(/\.md$/, "")}</bdi>
                  {each.problem && (
                    <span class="chip bad" title={each.problem}>
                      {t("Problem")}
                    </span>
                  )}
                  {each.shared_with.length > 0 && <span class="chip busy">{t("Shared")}</span>}
                  {each.sensitivity != "private" && <Chip state={each.sensitivity} />}
                </Entry>
              </li>
            ))}
          </ul>
        )}
      </Show>
    </>
  );
}

const Choose = () => (
  <Body>
    <Section title={t("Your notes")}>
      <p>
        {t(
          "Name an Obsidian vault or any folder on your node's machine, or a new one. All of it is private until you say otherwise.",
        )}
      </p>
      <Form
        fields={[{ name: "path", label: t("Folder"), value: "~/Notes" }]}
        submit={t("Use this folder")}
        run={(given) => put("/vault", given)}
      />
    </Section>
  </Body>
);

export function Library() {
  const [, view, path = "", peer] = route.value;
  const [words, setWords] = useState("");
  const folder = view == "folder" ? path : view == "note" ? parentOf(path) : "";
  const hasVault = status.value?.has_vault;
  async function create({ name }: Record<string, string>) {
    const text = `# ${name.split("/").at(-1)}\n`;
    const note = await put<Note>(at`/notes/${`${folder}/${name}`.replace(/^\//, "")}`, { text, new: true });
    go("library", "note", note.path);
  }
  const panes = {
    note: () => <NoteEditor key={path} path={path} />,
    ask: () => <Ask />,
    theirs: () => <TheirNote peer={peer} path={path} />,
    as: () => <ViewAs />,
  };
  const pane = Object.hasOwn(panes, view) ? panes[view as keyof typeof panes] : undefined;
  return (
    <Split pane={pane?.()} empty={t("Choose a note.")}>
      <Header title={t("Library")}>
        <Link label={t("Ask the mesh")} to={["library", "ask"]} />
        {hasVault && (
          <FormOpener
            title={t("New note")}
            icon="plus"
            fields={[{ name: "name", label: t("Name") }]}
            submit={t("Create")}
            run={create}
          />
        )}
      </Header>
      {hasVault ? (
        <>
          <VaultNotices />
          <SearchBox label={t("Search notes")} value={words} search={setWords} />
          <div class="scroll">
            {words ? (
              <More<Hit> path="/knowledge" query={{ q: words }} empty={t("Nothing was found.")}>
                {(hit) => (
                  <li>
                    <Entry to={["library", "note", hit.path]}>
                      <span class="grow">
                        <strong dir="auto">{hit.title}</strong>
                        <span class="quiet snippet" dir="auto">
                          {hit.snippet}
                        </span>
                      </span>
                    </Entry>
                  </li>
                )}
              </More>
            ) : (
              <Folder folder={folder} current={path} />
            )}
          </div>
          <div class="foot row">
            {folder && <FolderSensitivity key={folder} path={folder} />}
            <Link label={t("View as…")} to={["library", "as"]} />
          </div>
        </>
      ) : (
        <Choose />
      )}
    </Split>
  );
}

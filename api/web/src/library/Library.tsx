import { useState } from "preact/hooks";
import { all, at, put } from "../api";
import { t } from "../i18n";
import { useLoad } from "../live";
import { status } from "../people";
import { go, href, route } from "../route";
import type { Hit, Listed, Note } from "../generated";
import { Body, Chip, Empty, Header, Opener, SearchBox, Section, Show } from "../ui/bits";
import { Form } from "../ui/Form";
import { Icon } from "../ui/Icon";
import { More } from "../ui/More";
import { Ask, TheirNote } from "./Ask";
import { NoteEditor } from "./NoteEditor";
import { FolderSensitivity, parentOf, RESCAN_SECONDS, ViewAs } from "./Sharing";
import { VaultNotices } from "./VaultNotices";

function Folder({ folder, current }: { folder: string; current?: string }) {
  const listed = useLoad(() => all<Listed>("/vault/files", { folder }), [folder], [], RESCAN_SECONDS);
  return (
    <>
      {folder && (
        <a class="entry" href={href("library", "folder", parentOf(folder))}>
          <Icon name="back" />
          <strong class="grow">
            <bdi>{folder}</bdi>
          </strong>
        </a>
      )}
      <Show of={listed} empty={t("This folder is empty.")}>
        {(items) => (
          <ul>
            {items.map((each) => (
              <li key={each.path}>
                <a
                  class="entry"
                  href={href("library", each.kind == "folder" ? "folder" : "note", each.path)}
                  aria-current={each.path == current ? "page" : undefined}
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
                </a>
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
    go(
      "library",
      "note",
      (await put<Note>(at`/notes/${`${folder}/${name}`.replace(/^\//, "")}`, { text, new: true })).path,
    );
  }
  const panes = {
    note: () => <NoteEditor key={path} path={path} />,
    ask: () => <Ask />,
    theirs: () => <TheirNote peer={peer} path={path} />,
    as: () => <ViewAs />,
  };
  const pane = Object.hasOwn(panes, view) ? panes[view as keyof typeof panes] : undefined;
  return (
    <div class={`split ${pane ? "opened" : ""}`}>
      <div class="side">
        <Header title={t("Library")}>
          <a class="button" href={href("library", "ask")}>
            {t("Ask the mesh")}
          </a>
          {hasVault && (
            <Opener title={t("New note")} icon="plus">
              {(close) => (
                <Form
                  fields={[{ name: "name", label: t("Name") }]}
                  submit={t("Create")}
                  run={(given) => create(given).then(close)}
                />
              )}
            </Opener>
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
                      <a class="entry" href={href("library", "note", hit.path)}>
                        <span class="grow">
                          <strong dir="auto">{hit.title}</strong>
                          <span class="quiet snippet" dir="auto">
                            {hit.snippet}
                          </span>
                        </span>
                      </a>
                    </li>
                  )}
                </More>
              ) : (
                <Folder folder={folder} current={path} />
              )}
            </div>
            <div class="foot row">
              {folder && <FolderSensitivity key={folder} path={folder} />}
              <a class="button" href={href("library", "as")}>
                {t("View as…")}
              </a>
            </div>
          </>
        ) : (
          <Choose />
        )}
      </div>
      <div class="pane">{pane ? pane() : <Empty>{t("Choose a note.")}</Empty>}</div>
    </div>
  );
}

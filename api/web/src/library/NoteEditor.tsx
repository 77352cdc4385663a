import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { at, del, get, post, put } from "../api";
import { t } from "../i18n";
import { useLoad } from "../live";
import { nameOf } from "../people";
import { go, href } from "../route";
import type { Moved, Note } from "../generated";
import { Action, Body, Form, Header, Opener, Show, saySaved, useAction, useDraft } from "../ui";
import { Reading } from "./Reading";
import { mayOpen, parentOf, RESCAN_SECONDS, Sensitivity } from "./Sharing";

const PAUSE_MS = 300;

function useSettled(text: string) {
  const [settled, setSettled] = useState(text);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(text), PAUSE_MS);
    return () => clearTimeout(timer);
  }, [text]);
  return settled;
}

function Editor({ note: loaded, gone }: { note: Note; gone?: JSX.Element }) {
  // With the version that it began from, so that an outside edit is never written over.
  const [draft, setDraft] = useDraft<{ text: string; version: string | null }>(`note ${loaded.path}`);
  const [saved, setSaved] = useState<[Note, Note]>();
  const note = saved && saved[0] == loaded ? saved[1] : loaded;
  const [isEditing, setEditing] = useState(!!draft);
  const { busy, error, act } = useAction();
  const { path } = note;
  const text = draft?.text ?? note.text;
  const folder = ["library", "folder", parentOf(path)];
  const mayEdit = /\.(md|markdown|txt)$/i.test(path) && !(note.problem && !note.text);
  const save = () =>
    draft && act(async () => (setSaved([loaded, await put<Note>(at`/notes/${path}`, draft)]), setDraft(), saySaved()));
  const saveCopy = async () => {
    const copy = path.replace(/(\.\w+)?$/, ` ${new Date().toISOString().slice(0, 19).replace(/[T:]/g, "-")}$1`);
    // It would otherwise be as open as its folder.
    const { version } = await put<Note>(at`/notes/${copy}`, { text: "", new: true });
    await put("/vault/sensitivity", { path: copy, sensitivity: "private" });
    await put(at`/notes/${copy}`, { text, version });
    setDraft();
    go("library", "note", copy);
  };
  async function move({ to }: Record<string, string>) {
    const planned = await post<Moved>("/vault/moves", { path, to, dry_run: true });
    if (!mayOpen(planned)) return;
    go("library", "note", (await post<Moved>("/vault/moves", { path, to, confirm: planned.opened > 0 })).path);
  }
  const reading = <Reading note={note} text={useSettled(text)} linkTo={(each) => href("library", "note", each)} />;
  if (gone && !draft) return gone;
  return (
    <>
      <Header title={<bdi>{note.title}</bdi>} back={folder}>
        {draft && <Action label={t("Discard")} sure={t("Discard your changes?")} run={async () => setDraft()} />}
        {draft && (
          <button class="primary" aria-busy={busy} onClick={save}>
            {t("Save")}
          </button>
        )}
        {mayEdit && <button onClick={() => setEditing(!isEditing)}>{isEditing ? t("Preview") : t("Edit")}</button>}
      </Header>
      <div class="foot row">
        <Sensitivity of={note} label={t("Who may see this note")} />
        <span class="grow quiet">
          {note.shared_with.length > 0 &&
            t("Shared with {names}", { names: note.shared_with.map((id) => nameOf(id)).join(", ") })}
        </span>
        {!draft && (
          <Opener title={t("Move")}>
            {() => <Form fields={[{ name: "to", label: t("New path"), value: path }]} submit={t("Move")} run={move} />}
          </Opener>
        )}
        <Action
          icon="erase"
          label={t("Delete")}
          sure={t("Move this to the vault's trash?")}
          run={async () => (go(...folder), await del(at`/notes/${path}`), setDraft())}
        />
      </div>
      {(error || note.problem) && (
        <p class="banner" role="alert">
          {error || note.problem}
          {error && draft && <Action label={t("Save as a copy")} run={saveCopy} />}
        </p>
      )}
      <div class={isEditing ? "halves" : "pane"}>
        {isEditing && (
          <textarea
            class="sheet source"
            dir="auto"
            aria-label={t("Markdown")}
            readOnly={busy}
            value={text}
            onInput={(event) => setDraft({ text: event.currentTarget.value, version: draft?.version ?? note.version })}
            onKeyDown={(event) =>
              (event.ctrlKey || event.metaKey) && event.key == "s" && (event.preventDefault(), save())
            }
          />
        )}
        <Body>{reading}</Body>
      </div>
    </>
  );
}

export function NoteEditor({ path }: { path: string }) {
  const note = useLoad(() => get<Note>(at`/notes/${path}`), [path], [], RESCAN_SECONDS);
  // What is being typed outlasts the note's being moved or deleted from outside.
  const last = useRef(note.value);
  last.current = note.value ?? last.current;
  const absent = (
    <>
      <Header title={<bdi>{path}</bdi>} back={["library"]} />
      <Show of={note}>{() => null}</Show>
    </>
  );
  return last.current ? <Editor note={last.current} gone={note.error && absent} /> : absent;
}

import { useState } from "preact/hooks";
import { at, get, patch, post } from "../api";
import { t } from "../i18n";
import { useLoad } from "../live";
import { go } from "../route";
import type { Published } from "../generated";
import { Alert, Markdown, Show, listOf, useAction, useDraft } from "../ui";
import { type Option, choices } from "../words";

const BLANK = { title: "", text: "", topics: "", price: "", kind: "", audience: "friends", revision: "" };
type Draft = typeof BLANK;

function Editor({ old }: { old?: Published }) {
  const first: Draft = old
    ? { ...old, title: old.title ?? "", text: old.text ?? "", topics: old.topics.join(" "), price: old.price ?? "" }
    : BLANK;
  // Only what was touched is kept and saved, since another device may change the rest meanwhile.
  const [touched = {}, setDraft] = useDraft<Partial<Draft>>(`post ${old?.id ?? ""}`);
  const draft = { ...first, ...touched };
  const [isPreview, setPreview] = useState(false);
  const { busy, error, act } = useAction();
  const bind = (name: keyof Draft) => ({
    value: draft[name],
    onInput: (event: Event) =>
      setDraft({
        ...touched,
        [name]: (event.currentTarget as HTMLInputElement).value,
        ...(name == "text" && { revision: draft.revision }),
      }),
  });
  const select = (name: keyof Draft, label: string, options: Option[]) => (
    <label class="field">
      {label}
      <select {...bind(name)}>{listOf(options)}</select>
    </label>
  );
  const isListing = draft.kind == "offer" || draft.kind == "want";
  /** An edit elsewhere that left the text alone is no conflict. */
  async function revisionOver(old: Published) {
    if (touched.revision != old.revision) return touched.revision;
    const now = await get<Published>(at`/posts/${old.id}`);
    return now.text == old.text ? now.revision : old.revision;
  }
  async function publish() {
    const topics = draft.topics.split(/[\s,#]+/).filter(Boolean);
    const fields = {
      text: draft.text,
      title: draft.title || undefined,
      price: (isListing && draft.price) || undefined,
      topics,
    };
    const made = await (old
      ? patch<Published>(at`/posts/${old.id}`, {
          ...touched,
          ...("topics" in touched && { topics }),
          revision: await revisionOver(old),
        })
      : post<Published>("/posts", { ...fields, kind: draft.kind || undefined, audience: draft.audience }));
    setDraft();
    go("feed", "read", made.url);
  }
  return (
    <form class="card form" onSubmit={(event) => (event.preventDefault(), act(publish))}>
      <label class="field">
        {t("Title, for a page or a listing")}
        <input {...bind("title")} dir="auto" required={isListing} />
      </label>
      {isPreview ? (
        <Markdown text={draft.text} />
      ) : (
        <label class="field">
          {t("Markdown")}
          <textarea class="source" rows={12} dir="auto" required={!isListing} {...bind("text")} />
        </label>
      )}
      <div class="form inline">
        <label class="field">
          {t("Topics")}
          <input {...bind("topics")} />
        </label>
        {!old && select("kind", t("Kind"), [["", t("Post")], ...choices("offer", "want")])}
        {isListing && (
          <label class="field">
            {t("Price")}
            <input {...bind("price")} />
          </label>
        )}
        {!old && select("audience", t("Who may read it"), choices("friends", "public"))}
      </div>
      <div class="tools">
        <button class="primary" aria-busy={busy}>
          {old ? t("Save") : t("Publish")}
        </button>
        <button type="button" onClick={() => setPreview(!isPreview)}>
          {isPreview ? t("Edit") : t("Preview")}
        </button>
        <button type="button" onClick={() => confirm(t("Discard your changes?")) && (setDraft(), go("feed"))}>
          {t("Discard")}
        </button>
      </div>
      {error && <Alert text={error} />}
    </form>
  );
}

export function Writer({ id }: { id?: string }) {
  const old = useLoad(async () => (id ? get<Published>(at`/posts/${id}`) : null), [id]);
  return <Show of={old}>{(value) => <Editor old={value ?? undefined} />}</Show>;
}

import { useEffect, useRef, useState } from "preact/hooks";
import { at, patch } from "../api";
import { t } from "../i18n";
import { coalesced, on } from "../live";
import type { Room } from "../generated";
import { Action, explain } from "../ui";
import { Editor, NotText, PATH } from "./editing";

const RETRY_MS = 2000;
// By room. One outlives its screen until all that was typed has been saved.
const unsaved = new Map<
  string,
  { area: HTMLTextAreaElement; editor: Editor; sync: () => void; report: (state: State) => void }
>();
addEventListener(
  "beforeunload",
  (event) => [...unsaved.values()].some((each) => !each.editor.isSaved) && event.preventDefault(),
);

type State = "loading" | "saving" | "saved" | Error;

function editing(room: string) {
  const area = Object.assign(document.createElement("textarea"), { className: "sheet", dir: "auto", readOnly: true });
  const editor = new Editor(room, area);
  const made = { area, editor, report: (_: State) => {}, sync: () => {} };
  made.sync = coalesced(async () => {
    try {
      const hasMore = await editor.exchange();
      made.report(editor.isSaved ? "saved" : "saving");
      if (hasMore) made.sync();
      else if (!area.isConnected && unsaved.get(room) == made) unsaved.delete(room);
    } catch (error) {
      area.readOnly ||= error instanceof NotText;
      made.report(error as Error);
      if (area.isConnected || !editor.isSaved) setTimeout(made.sync, RETRY_MS);
    }
  });
  area.oninput = () => (made.report("saving"), made.sync());
  area.addEventListener("compositionstart", () => (editor.isComposing = true));
  area.addEventListener("compositionend", () => ((editor.isComposing = false), made.sync()));
  return made;
}

export function SharedText({ room }: { room: Room }) {
  const holder = useRef<HTMLDivElement>(null);
  const [state, setState] = useState<State>("loading");
  useEffect(() => {
    const made = unsaved.get(room.id) ?? editing(room.id);
    unsaved.set(room.id, made);
    made.area.ariaLabel = t("Shared text");
    made.area.placeholder = t("Everyone in the room can write here.");
    made.report = (now) => {
      if (!(now instanceof Error)) made.area.readOnly = room.state != "joined";
      setState(now);
    };
    holder.current!.append(made.area);
    const stop = on(["doc"], made.sync);
    made.sync();
    return () => (stop(), made.area.remove(), made.sync());
  }, [room.id, room.state]);
  const labels = { loading: t("Loading…"), saving: t("Saving…"), saved: t("Saved") };
  return (
    <>
      <div class="pane" ref={holder} />
      {state instanceof NotText ? (
        <div class="foot row">
          <p class="grow error">{t("Someone has put something other than text here.")}</p>
          <Action
            label={t("Discard")}
            run={() => patch(at`/rooms/${room.id}/doc`, { ops: [{ op: "put", path: [PATH], value: "" }] })}
          />
        </div>
      ) : state instanceof Error ? (
        <p class="foot error" role="alert">
          {explain(state)}
        </p>
      ) : (
        <p class="foot quiet">{labels[state]}</p>
      )}
    </>
  );
}

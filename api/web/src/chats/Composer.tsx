import { useEffect, useRef } from "preact/hooks";
import { at, get } from "../api";
import { t } from "../i18n";
import { ERASURES, useLoad } from "../live";
import { mail } from "../outbox";
import { isMe, isRoom } from "../people";
import type { Message } from "../generated";
import { Icon, MessageBox, SendButton, Tool, Unsent, explain, say } from "../ui";
import { Addressee } from "./Addressee";
import type { Writing } from "./writing";
import { gist } from "./gist";
import { useRecorder } from "./recorder";

function Quote({ id }: { id: string }) {
  const { value } = useLoad(() => get<Message>(at`/messages/${id}`), [id], ERASURES);
  return (
    <span class="quote grow" dir="auto">
      {value ? gist(value) : t("Reply")}
    </span>
  );
}

/** Within a thread, all is in reply to `root`. */
export function Composer({ place, root, writing }: { place: string; root?: Message; writing: Writing }) {
  const { draft, change, files, setFiles, add } = writing;
  const parent = root ?? draft.answers;
  const [box, picker] = [useRef<HTMLTextAreaElement>(null), useRef<HTMLInputElement>(null)];
  const recorder = useRecorder(
    (file) => add([file]),
    (failure) => say(explain(failure)),
  );
  useEffect(() => void (draft.answers && box.current?.focus()), [draft.answers?.id]);

  function send(event: Event) {
    event.preventDefault();
    const text = box.current!.value;
    if (!text.trim() && !files.value.length) return;
    const agent = parent ? (isMe(parent.from) && !isMe(place) ? parent.to_agent : parent.agent) : draft.agent;
    const to = agent && !isRoom(place) ? `${place}/${agent}` : place;
    mail({
      place,
      path: "/messages",
      text,
      fields: { to, type: "chat", body: { text }, in_reply_to: parent?.id },
      files: files.value,
    });
    change({ text: (box.current!.value = ""), answers: undefined });
    setFiles([]);
  }

  return (
    <form class="composer" onSubmit={send}>
      <Unsent place={place} />
      {draft.answers && (
        <div class="row">
          <Quote id={draft.answers.id} />
          <Tool icon="close" label={t("Cancel")} press={() => change({ answers: undefined })} />
        </div>
      )}
      {!parent && !isRoom(place) && (
        <Addressee owner={place} agent={draft.agent} choose={(agent) => change({ agent })} />
      )}
      {files.value.map((file) => (
        <div class="row">
          <Icon name="file" />
          <bdi class="grow">{file.name}</bdi>
          <Tool icon="close" label={t("Remove")} press={() => setFiles(files.value.filter((each) => each != file))} />
        </div>
      ))}
      <div class="row">
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={({ currentTarget }) => (add([...currentTarget.files!]), (currentTarget.value = ""))}
        />
        <Tool icon="attach" label={t("Attach files")} press={() => picker.current?.click()} />
        <MessageBox
          ref={box}
          aria-label={root ? t("Reply") : t("Message")}
          placeholder={recorder.isOn ? t("Recording…") : root ? t("Reply") : t("Message")}
          value={draft.text}
          onInput={(event) => change({ text: event.currentTarget.value })}
          send={send}
          onPaste={(event) => add(event.clipboardData?.files ?? [])}
        />
        <span class={recorder.isOn ? "recording" : ""}>
          <Tool
            icon={recorder.isOn ? "stop" : "record"}
            label={recorder.isOn ? t("Stop recording") : t("Record a voice note")}
            press={recorder.toggle}
          />
        </span>
        <SendButton />
      </div>
    </form>
  );
}

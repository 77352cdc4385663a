// Calls of tools, tasks, and their results.
import { useEffect } from "preact/hooks";
import { at, get, post } from "../api";
import { t } from "../i18n";
import { ERASURES, on, useLoad } from "../live";
import { isMe } from "../people";
import type { Message, Task } from "../generated";
import { Action, Chip, Form, Json, Paragraph } from "../ui";
import { textIn } from "./gist";

const OPEN = ["submitted", "waiting", "working", "input-required"];

const Value = ({ value }: { value: any }) => {
  const text = textIn(value) || (Object.keys(value ?? {}).length == 1 && textIn(value.text));
  return text ? <Paragraph text={text} /> : value == null ? null : <Json value={value} />;
};

function Standing({ task }: { task: Task }) {
  const step = (name: string, body?: unknown) => post(at`/tasks/${task.id}/${name}`, body);
  if (!OPEN.includes(task.state)) return null;
  const isByHand = isMe(task.to) && !task.tool && !task.to_agent && task.state != "waiting";
  const asks = task.state == "input-required";
  return (
    <>
      {task.fraction != null && <progress value={task.fraction} aria-label={t("Progress")} />}
      {task.progress && <Paragraph kind="quiet" text={task.progress} />}
      {asks && <Value value={task.question} />}
      {asks && isMe(task.from) && (
        <Form
          inline
          fields={[{ name: "value", label: t("Your answer") }]}
          submit={t("Send")}
          run={(given) => step("answer", given)}
        />
      )}
      {isByHand && (
        <Form
          inline
          fields={[{ name: "text", label: t("Result") }]}
          submit={t("Send")}
          run={(value) => step("result", { value })}
        />
      )}
      <div>
        <Action label={t("Cancel")} run={() => step("cancel")} />
      </div>
    </>
  );
}

export function RequestCard({ message }: { message: Message }) {
  const { id, body, type } = message;
  const { value: task, reload } = useLoad(() => get<Task>(at`/tasks/${id}`), [id], ERASURES);
  useEffect(() => on(["message", "sent", "progress"], (step: Message) => step.in_reply_to == id && reload()), [id]);
  const hasArgs = body?.args != null && JSON.stringify(body.args) != "{}";
  return (
    <div class="work stack tight">
      <div class="line">
        <span class="quiet">
          {type == "tool.invoke" ? t("Tool call") : t("Task")}
          {message.to_agent && ` · ${message.to_agent}`}
        </span>
        {task && <Chip state={task.state} />}
      </div>
      <strong dir="auto">{textIn(body?.title) || textIn(body?.name)}</strong>
      <Value value={textIn(body?.description) || null} />
      {hasArgs && (
        <details>
          <summary>{t("Arguments")}</summary>
          <Json value={body.args} />
        </details>
      )}
      {task && <Standing task={task} />}
    </div>
  );
}

export const ResultCard = ({ message: { body } }: { message: Message }) => (
  <div class="work stack tight">
    <div class="line">
      <span class="quiet">{t("Result")}</span>
      <Chip state={textIn(body?.status).slice(0, 20) || (body?.ok ? "completed" : "failed")} />
    </div>
    <Value value={body?.error ?? body?.value ?? body?.payload} />
  </div>
);

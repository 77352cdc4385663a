import { t } from "../i18n";
import { nameOf } from "../people";
import type { Subtask } from "../generated";
import { Chip, Name, Paragraph } from "../ui";

function Branch({ task, isPlan }: { task: Subtask; isPlan?: boolean }) {
  const by = task.worker && t("{name}, for {price}", { name: nameOf(task.worker), price: task.price ?? "" });
  const gets = isPlan && task.given.length > 0 && t("Gets {inputs}", { inputs: task.given.join(", ") });
  return (
    <li>
      <div class="stack tight">
        <div class="line">
          <strong dir="auto">{task.title}</strong>
          {!isPlan && <Chip state={task.state} />}
        </div>
        <p class="quiet">{[task.skill, by, gets].filter(Boolean).join(" · ")}</p>
        {task.fraction != null && <progress value={task.fraction} aria-label={t("Progress")} />}
        {task.progress && <Paragraph text={task.progress} />}
        {task.error && <Paragraph kind="error" text={task.error} />}
        {task.bids.length + task.awards.length > 0 && (
          <details>
            <summary>{t("Bids and awards")}</summary>
            {task.bids.map((bid) => (
              <p>
                <bdi>{t("{name} bid {price} in round {round}", { ...bid, name: nameOf(bid.peer) })}</bdi>
              </p>
            ))}
            {task.awards.map((award) => (
              <p class="quiet">
                <Name of={award.worker} />: {award.reason} <bdi class="error">{award.error}</bdi>
              </p>
            ))}
          </details>
        )}
      </div>
      {task.tasks.length > 0 && <Tree tasks={task.tasks} isPlan={isPlan} />}
    </li>
  );
}

export const Tree = ({ tasks, isPlan }: { tasks: Subtask[]; isPlan?: boolean }) => (
  <ul class="tree">
    {tasks.map((task) => (
      <Branch key={task.id} task={task} isPlan={isPlan} />
    ))}
  </ul>
);

import { useState } from "preact/hooks";
import { post } from "../api";
import { t } from "../i18n";
import { go } from "../route";
import type { Job, PlanPreview, Provider } from "../generated";
import { Action, Form, More, Row, Section, Subpage } from "../ui";
import { Tree } from "./Tree";

export function NewJob() {
  const [preview, setPreview] = useState<PlanPreview>();
  async function draft({ goal, text, budget, bid }: Record<string, string>) {
    setPreview(
      await post("/plans/drafts", {
        goal,
        terms: { budget, inputs: text ? { text } : {}, assign: bid ? "bid" : "direct" },
      }),
    );
  }
  return (
    <Subpage title={t("New job")} back={["jobs"]}>
      {preview && (
        <Section title={preview.plan.title}>
          <Tree tasks={preview.tasks} isPlan />
          <p>
            {t("Budget")}: {preview.plan.budget}
          </p>
          <div class="tools">
            <Action
              label={t("Run it")}
              kind="primary"
              run={async () => go("jobs", (await post<Job>("/jobs", preview.plan)).id)}
            />
            <button onClick={() => setPreview(undefined)}>{t("Back")}</button>
          </div>
        </Section>
      )}
      <div class="stack" hidden={!!preview}>
        <Section title={t("Have your model plan it")}>
          <Form
            keeps
            fields={[
              { name: "goal", label: t("Goal") },
              { name: "text", label: t("Text to work on"), kind: "area", required: false },
              { name: "budget", label: t("Budget") },
              { name: "bid", label: t("Ask for bids"), kind: "checkbox" },
            ]}
            submit={t("Show the plan")}
            run={draft}
          />
        </Section>
        <Section title={t("Or write the plan")}>
          <Form
            keeps
            fields={[{ name: "text", label: t("YAML or JSON"), kind: "area" }]}
            submit={t("Check it")}
            run={async (given) => setPreview(await post("/plans/texts", given))}
          />
        </Section>
        <Section title={t("Skills on offer")}>
          <More<Provider> path="/providers" empty={t("Nobody yet.")}>
            {(each) => (
              <Row title={<code>{each.skill}</code>} from={each.peer} detail={<bdi>{each.description}</bdi>}>
                <span class="quiet">
                  {t("Reputation")} {Math.round(100 * each.reputation)}%
                </span>
                <span class="chip">{each.price}</span>
              </Row>
            )}
          </More>
        </Section>
      </div>
    </Subpage>
  );
}

import { at, get, post, put, url } from "../api";
import { Attached } from "../chats/Attached";
import { t } from "../i18n";
import { useLoad } from "../live";
import type { Job, Report } from "../generated";
import { Action } from "../ui/actions";
import { Body, Chip, Header, Name, Opener, Section, Show } from "../ui/bits";
import { Form } from "../ui/Form";
import { Tree } from "./Tree";

function Budget({ job }: { job: Job }) {
  const { ceiling, reserved, spent } = job.ledger;
  const share = (amount: string) => ({ width: `${(100 * +amount) / (+ceiling || 1)}%` });
  return (
    <Section title={t("Budget")}>
      <div class="gauge" aria-hidden="true">
        <i style={share(spent)} />
        <i style={share(reserved)} />
      </div>
      <div class="row">
        <p class="grow">{t("Spent {spent} and reserved {reserved}, of {ceiling}.", job.ledger)}</p>
        {job.state == "running" && !job.handed_by && (
          <Opener title={t("Raise")}>
            {(close) => (
              <Form
                fields={[{ name: "ceiling", label: t("Budget"), value: ceiling }]}
                submit={t("Raise")}
                run={(given) => put(at`/jobs/${job.id}/budget`, given).then(close)}
              />
            )}
          </Opener>
        )}
      </div>
    </Section>
  );
}

function Results({ id }: { id: string }) {
  const report = useLoad(() => get<Report>(at`/jobs/${id}/report`), [id]);
  const formats = [
    ["md", t("Markdown")],
    ["html", "HTML"],
    ["zip", t("Archive with proofs")],
  ];
  return (
    <Section title={t("Report")}>
      <Show of={report}>
        {({ summary, sections }) => (
          <>
            {summary && (
              <p class="plain-text" dir="auto">
                {summary}
              </p>
            )}
            {sections.map((each) => (
              <div class="stack tight">
                <h3 dir="auto">{each.titles.join(" › ")}</h3>
                <p class="plain-text" dir="auto">
                  {each.text}
                </p>
                {each.files.map((file) => (
                  <Attached file={file} />
                ))}
                <p class="quiet">
                  [{each.number}] <Name of={each.worker} /> · <code>{each.result.slice(0, 8)}</code>
                </p>
              </div>
            ))}
          </>
        )}
      </Show>
      <div class="tools">
        {formats.map(([suffix, label]) => (
          <a class="button" download="" href={url(at`/jobs/${id}/report.${suffix}`, { costs: true })}>
            {label}
          </a>
        ))}
      </div>
    </Section>
  );
}

export function JobView({ id }: { id: string }) {
  const loaded = useLoad(() => get<Job>(at`/jobs/${id}`), [id], ["job", "progress"]);
  const job = loaded.value;
  return (
    <>
      <Header title={<bdi>{job?.title ?? t("Jobs")}</bdi>} back={["jobs"]} level={2}>
        {job && <Chip state={job.state} />}
        {job?.state == "running" && (
          <Action kind="danger" sure={t("Cancel this job?")} run={() => post(at`/jobs/${id}/cancel`)}>
            {t("Cancel")}
          </Action>
        )}
      </Header>
      <Body>
        <Show of={loaded}>
          {(job) => (
            <>
              {job.error && (
                <p class="error" dir="auto">
                  {job.error}
                </p>
              )}
              <Section title={t("Subtasks")}>
                <Tree tasks={job.tasks} />
              </Section>
              <Budget job={job} />
              {job.state != "running" && <Results id={id} />}
            </>
          )}
        </Show>
      </Body>
    </>
  );
}

import { at, get, post, put, url } from "../api";
import { Attached } from "../chats/Attached";
import { t } from "../i18n";
import { useLoad } from "../live";
import type { Job, Report } from "../generated";
import { Action, Body, Chip, FormOpener, Get, Header, Name, Paragraph, Section, Show } from "../ui";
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
          <FormOpener
            title={t("Raise")}
            fields={[{ name: "ceiling", label: t("Budget"), value: ceiling }]}
            submit={t("Raise")}
            run={(given) => put(at`/jobs/${job.id}/budget`, given)}
          />
        )}
      </div>
    </Section>
  );
}

function Results({ id }: { id: string }) {
  const formats = [
    ["md", t("Markdown")],
    ["html", "HTML"],
    ["zip", t("Archive with proofs")],
  ];
  return (
    <Section title={t("Report")}>
      <Get<Report> path={at`/jobs/${id}/report`}>
        {({ summary, sections }) => (
          <>
            {summary && <Paragraph kind="plain-text" text={summary} />}
            {sections.map((each) => (
              <div class="stack tight">
                <h3 dir="auto">{each.titles.join(" › ")}</h3>
                <Paragraph kind="plain-text" text={each.text} />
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
      </Get>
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
      <Header title={<bdi>{job?.title ?? t("Jobs")}</bdi>} back={["jobs"]}>
        {job && <Chip state={job.state} />}
        {job?.state == "running" && (
          <Action
            label={t("Cancel")}
            kind="danger"
            sure={t("Cancel this job?")}
            run={() => post(at`/jobs/${id}/cancel`)}
          />
        )}
      </Header>
      <Body>
        <Show of={loaded}>
          {(job) => (
            <>
              {job.error && <Paragraph kind="error" text={job.error} />}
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

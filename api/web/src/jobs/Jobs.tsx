import { t, when } from "../i18n";
import { route } from "../route";
import type { Job } from "../generated";
import { Chip, Entry, Header, Link, More, Split } from "../ui";
import { JobView } from "./JobView";
import { NewJob } from "./NewJob";

export function Jobs() {
  const [, id] = route.value;
  const pane = id == "new" ? <NewJob /> : id && <JobView key={id} id={id} />;
  return (
    <Split pane={pane} empty={t("A job is split among your contacts' agents, within a budget.")}>
      <Header title={t("Jobs")}>
        <Link label={t("New job")} icon="plus" to={["jobs", "new"]} />
      </Header>
      <div class="scroll">
        <More<Job> path="/jobs" events={["job"]} empty={t("No jobs yet.")}>
          {(job) => (
            <li key={job.id}>
              <Entry to={["jobs", job.id]} current={job.id == id}>
                <span class="grow">
                  <span class="line">
                    <strong dir="auto">{job.title}</strong>
                    <time class="quiet">{when(job.created_at)}</time>
                  </span>
                  <span class="line">
                    <span class="quiet">
                      {job.ledger.spent} / {job.ledger.ceiling}
                    </span>
                    <Chip state={job.state} />
                  </span>
                </span>
              </Entry>
            </li>
          )}
        </More>
      </div>
    </Split>
  );
}

import { t, when } from "../i18n";
import { href, route } from "../route";
import type { Job } from "../generated";
import { Chip, Empty, Header } from "../ui/bits";
import { Icon } from "../ui/Icon";
import { More } from "../ui/More";
import { JobView } from "./JobView";
import { NewJob } from "./NewJob";

export function Jobs() {
  const [, id] = route.value;
  return (
    <div class={`split ${id ? "opened" : ""}`}>
      <div class="side">
        <Header title={t("Jobs")}>
          <a class="button plain" href={href("jobs", "new")} aria-label={t("New job")} title={t("New job")}>
            <Icon name="plus" />
          </a>
        </Header>
        <div class="scroll">
          <More<Job> path="/jobs" events={["job"]} empty={t("No jobs yet.")}>
            {(job) => (
              <li key={job.id}>
                <a class="entry" href={href("jobs", job.id)} aria-current={job.id == id ? "page" : undefined}>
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
                </a>
              </li>
            )}
          </More>
        </div>
      </div>
      <div class="pane">
        {id == "new" ? (
          <NewJob />
        ) : id ? (
          <JobView key={id} id={id} />
        ) : (
          <Empty>{t("A job is split among your contacts' agents, within a budget.")}</Empty>
        )}
      </div>
    </div>
  );
}

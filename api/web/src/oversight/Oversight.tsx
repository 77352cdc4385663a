// What waits for the owner, and the record of what was done.
import { useState } from "preact/hooks";
import { at, get, post, url } from "../api";
import { isChat } from "../chats/gist";
import { t, when } from "../i18n";
import { useLoad } from "../live";
import { nameOf } from "../people";
import { route } from "../route";
import type { Approval, AuditEntry, Page } from "../generated";
import { Action, Body, Chip, Header, Json, More, Name, Paragraph, Row, SearchBox, Tabs, say } from "../ui";

const OVERRULED_SHOWN_MS = 7 * 86_400_000;

function wish({ kind, agent, peer }: Approval) {
  const names = { agent: agent ?? "", name: peer ? nameOf(peer) : t("Stranger") };
  const wishes: Record<string, string> = {
    message: t("{name} wants to write to you", names),
    call: t("{name} wants something done", names),
    send: t("{agent} wants to write to {name}", names),
    read: t("{agent} wants to read your conversation with {name}", names),
    befriend: t("{agent} wants to add {name}", names),
    share: t("{agent} wants to share a file with {name}", names),
    job: t("{agent} wants to run a job", names),
    budget: t("A job needs more budget"),
  };
  return wishes[kind];
}

export const overruling = ({ overruled }: Approval) =>
  overruled == "refused" ? t("Your refusal came too late.") : t("Your approval did not count.");

/** All that would be sent, since that is what is approved. */
function Detail({ detail }: { detail: any }) {
  const isPlain = detail.type && isChat(detail) && Object.keys(detail.body).length == 1 && !detail.attachments?.length;
  if (isPlain && !String(detail.to).includes("/")) return <Paragraph kind="bubble" text={detail.body.text} />;
  return (
    <Json value={detail.from ? { type: detail.type, body: detail.body, attachments: detail.attachments } : detail} />
  );
}

function Asking({ approval }: { approval: Approval }) {
  const decide = async (how: string) => {
    const { error } = await post<Approval>(at`/approvals/${approval.id}/${how}`);
    if (error) say(error);
  };
  return (
    <li class="card stack apart">
      <div class="row">
        <h2 class="grow">
          <bdi>{wish(approval)}</bdi>
        </h2>
        <time class="quiet">{when(approval.asked_at)}</time>
      </div>
      <p class="quiet">{approval.reason}</p>
      {approval.heard_from.length > 0 && (
        <p class="banner">
          {t("It may be obeying {names}.", { names: approval.heard_from.map((id) => nameOf(id)).join(", ") })}
        </p>
      )}
      {approval.detail && <Detail detail={approval.detail} />}
      {approval.error && <p class="error">{approval.error}</p>}
      {approval.overruled && <p class="error">{overruling(approval)}</p>}
      <div class="tools">
        {approval.state == "pending" ? (
          <>
            <Action label={t("Approve")} kind="primary" run={() => decide("approve")} />
            <Action label={t("Refuse")} run={() => decide("refuse")} />
          </>
        ) : (
          <Chip state={approval.state} />
        )}
      </div>
    </li>
  );
}

/** A device that was apart may learn only much later that its answer did not hold. */
function LatelyOverruled() {
  const newest = useLoad(() => get<Page<Approval>>("/approvals", { all: true }), [], ["approval"]);
  const since = Date.now() - OVERRULED_SHOWN_MS;
  const lost = newest.value?.items.filter((each) => each.overruled && Date.parse(each.decided_at!) > since);
  return lost?.length ? (
    <ul class="list">
      {lost.map((each) => (
        <Asking key={each.id} approval={each} />
      ))}
    </ul>
  ) : null;
}

function Audit() {
  const [action, setAction] = useState("");
  return (
    <>
      <SearchBox label={t("Filter by action, such as call or agent.sent")} value={action} search={setAction} />
      <More<AuditEntry>
        path="/audit"
        query={{ action: action || null }}
        events={["approval", "job", "progress", "sent"]}
        empty={t("Nothing was found.")}
      >
        {(entry) => (
          <Row
            key={entry.id}
            title={<code>{entry.action}</code>}
            beside={entry.peer && <Name of={entry.peer} />}
            detail={<bdi>{[when(entry.at), entry.agent, entry.tool, entry.detail].filter(Boolean).join(" · ")}</bdi>}
          >
            <a class="button" download={`${entry.id.slice(0, 8)}.json`} href={url(at`/audit/${entry.id}/proof`)}>
              {t("Proof")}
            </a>
          </Row>
        )}
      </More>
    </>
  );
}

export function Oversight() {
  const [, view = ""] = route.value;
  const tabs = { "": t("Waiting"), all: t("History"), audit: t("Audit") };
  return (
    <div class="pane">
      <Header title={t("Approvals")} />
      <Tabs label={t("Approvals")} base={["approvals"]} tabs={tabs} current={view} />
      <Body>
        {view == "audit" ? (
          <Audit />
        ) : (
          <More<Approval>
            path="/approvals"
            query={{ all: view == "all" }}
            events={["approval"]}
            empty={t("Nothing waits for you.")}
          >
            {(each) => <Asking key={each.id} approval={each} />}
          </More>
        )}
        {!view && <LatelyOverruled />}
      </Body>
    </div>
  );
}

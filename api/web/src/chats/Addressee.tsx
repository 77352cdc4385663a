import { all } from "../api";
import { t } from "../i18n";
import { useLoad } from "../live";
import { isMe, nameOf } from "../people";
import type { AgentInfo } from "../generated";

/** Yours that are at work, or those that a contact lets you address. */
async function agentsOf(owner: string) {
  if (isMe(owner))
    return (await all<AgentInfo>("/agents")).filter((each) => each.state == "active").map((each) => each.name);
  const offered = await all<{ peer: string; name: string; kind: string }>("/discover");
  return offered.filter((each) => each.kind == "agent" && each.peer == owner).map((each) => each.name);
}

/** Whether to write to someone or to one of their agents, if they have any. */
export function Addressee({ owner, agent, choose }: { owner: string; agent: string; choose: (agent: string) => void }) {
  const { value: agents = [] } = useLoad(() => agentsOf(owner), [owner], ["presence"]);
  if (!agents.length && !agent) return null;
  return (
    <select
      class="addressee"
      aria-label={t("Write to")}
      value={agent}
      onChange={(event) => choose(event.currentTarget.value)}
    >
      <option value="">{isMe(owner) ? t("Notes to self") : t("To {name}", { name: nameOf(owner) })}</option>
      {[...new Set([...agents, agent])].filter(Boolean).map((name) => (
        <option value={name}>{t("Agent {name}", { name })}</option>
      ))}
    </select>
  );
}

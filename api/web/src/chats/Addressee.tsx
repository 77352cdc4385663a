import { all } from "../api";
import { t } from "../i18n";
import { useLoad } from "../live";
import { isMe, me, nameOf } from "../people";
import type { AgentInfo, Discovered } from "../generated";

/** Yours that are at work. */
export async function ownAgents() {
  const active = (await all<AgentInfo>("/agents")).filter((each) => each.state == "active");
  return active.map(({ name }) => ({ peer: me.value!.address, name }));
}

/** Those that your contacts let you address. */
export const offeredAgents = async () => (await all<Discovered>("/discover")).filter((each) => each.kind == "agent");

async function agentsOf(owner: string) {
  const agents = await (isMe(owner) ? ownAgents() : offeredAgents());
  return agents.filter((each) => each.peer == owner).map((each) => each.name);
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

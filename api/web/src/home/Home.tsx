// What stays on this node: the family's chat, each person's AI threads, and the owner's terminals.
import { all } from "../api";
import type { Terminal, Thread } from "../generated";
import { t } from "../i18n";
import { keepOnly } from "../kept";
import { useLoad } from "../live";
import { route } from "../route";
import { Action, Entry, Header, Icon, type IconName, Split } from "../ui";
import { family, isMember, seat } from "./seat";
import { Talk } from "./Talk";
import { TerminalView, Terminals } from "./Terminals";
import { Bots, ThreadView, begin } from "./Threads";

const TERMINAL_SECONDS = 3;

async function loadThreads() {
  const threads = await all<Thread>("/family/threads");
  await keepOnly(
    "family/threads",
    threads.map((each) => each.id),
  );
  return threads;
}

const Place = ({ icon, label, where }: { icon: IconName; label: string; where: string[] }) => (
  <Entry to={["home", ...where]} current={where.join() == route.value.slice(1).join()}>
    <Icon name={icon} />
    <bdi class="grow">{label}</bdi>
  </Entry>
);

const FamilyChat = () => (
  <>
    <Header title={t("Family")} back={["home"]} />
    <Talk
      path="/family/messages"
      event="family"
      mayErase={(by) => !isMember.value || by == seat.value!.id}
      own={seat.value!.id}
      nameOf={(id) => family.value.find((each) => each.id == id)?.name ?? t("Removed")}
      empty={t("No messages yet.")}
    />
  </>
);

export function Home() {
  const [, view, id] = route.value;
  const { value: threads = [] } = useLoad(loadThreads, [], ["threads"]);
  const { value: terminals = [] } = useLoad(
    async () => (isMember.value ? [] : all<Terminal>("/terminals")),
    [],
    [],
    TERMINAL_SECONDS,
  );
  const [thread, terminal] = [threads.find((each) => each.id == id), terminals.find((each) => each.id == id)];
  const pane =
    view == "family" ? (
      <FamilyChat />
    ) : view == "bots" ? (
      <Bots />
    ) : view == "terminals" && !isMember.value ? (
      <Terminals />
    ) : thread ? (
      <ThreadView key={id} thread={thread} />
    ) : (
      terminal && <TerminalView key={id} terminal={terminal} />
    );
  return (
    <Split pane={pane} empty={t("Choose a conversation.")}>
      <Header title={isMember.value ? <bdi>{seat.value!.name}</bdi> : t("Home")}>
        <Action label={t("New AI thread")} run={() => begin({})} />
      </Header>
      <nav class="scroll" aria-label={t("Home")}>
        <Place icon="home" label={t("Family")} where={["family"]} />
        <Place icon="graph" label={t("Your bots")} where={["bots"]} />
        {!isMember.value && <Place icon="terminal" label={t("Terminals")} where={["terminals"]} />}
        <hr />
        {terminals.map((each) => (
          <Place key={each.id} icon="terminal" label={`${each.name} · ${each.folder}`} where={["terminal", each.id]} />
        ))}
        {threads.map((each) => (
          <Place key={each.id} icon="chats" label={each.title || t("New AI thread")} where={["thread", each.id]} />
        ))}
      </nav>
    </Split>
  );
}

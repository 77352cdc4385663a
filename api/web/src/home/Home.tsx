// What stays on this node: the family's chat, each person's AI threads, and the owner's terminals.
import { all } from "../api";
import type { Terminal, Thread } from "../generated";
import { t } from "../i18n";
import { keepOnly } from "../kept";
import { useLoad } from "../live";
import { href, route } from "../route";
import { Action } from "../ui/actions";
import { Empty, Header } from "../ui/bits";
import { Icon, type IconName } from "../ui/Icon";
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

const Entry = ({ icon, label, where }: { icon: IconName; label: string; where: string[] }) => (
  <a
    class="entry"
    href={href("home", ...where)}
    aria-current={where.join() == route.value.slice(1).join() ? "page" : undefined}
  >
    <Icon name={icon} />
    <bdi class="grow">{label}</bdi>
  </a>
);

const FamilyChat = () => (
  <>
    <Header title={t("Family")} back={["home"]} level={2} />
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
    <div class={`split ${pane ? "opened" : ""}`}>
      <div class="side">
        <Header title={isMember.value ? <bdi>{seat.value!.name}</bdi> : t("Home")}>
          <Action run={() => begin({})}>{t("New AI thread")}</Action>
        </Header>
        <nav class="scroll" aria-label={t("Home")}>
          <Entry icon="home" label={t("Family")} where={["family"]} />
          <Entry icon="graph" label={t("Your bots")} where={["bots"]} />
          {!isMember.value && <Entry icon="terminal" label={t("Terminals")} where={["terminals"]} />}
          <hr />
          {terminals.map((each) => (
            <Entry
              key={each.id}
              icon="terminal"
              label={`${each.name} · ${each.folder}`}
              where={["terminal", each.id]}
            />
          ))}
          {threads.map((each) => (
            <Entry key={each.id} icon="chats" label={each.title || t("New AI thread")} where={["thread", each.id]} />
          ))}
        </nav>
      </div>
      <div class="pane">{pane || <Empty>{t("Choose a conversation.")}</Empty>}</div>
    </div>
  );
}

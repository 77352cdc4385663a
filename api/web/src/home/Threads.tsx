// One's own threads with the model, and one's bots.
import { all, at, del, get, post, put } from "../api";
import type { Bot, Line, Page, Thread } from "../generated";
import { t } from "../i18n";
import { useLoad } from "../live";
import { go } from "../route";
import { Action } from "../ui/actions";
import { Body, Header, Opener, Row, Section } from "../ui/bits";
import { Form } from "../ui/Form";
import { More } from "../ui/More";
import { Talk } from "./Talk";

export const begin = async (fields: object) => go("home", "thread", (await post<Thread>("/family/threads", fields)).id);

export function ThreadView({ thread }: { thread: Thread }) {
  const path = at`/family/threads/${thread.id}`;
  const { value: bots = [] } = useLoad(() => all<Bot>("/family/bots"), []);
  const last = useLoad(() => get<Page<Line>>(`${path}/messages`, { limit: 1 }), [path], ["threads"]);
  const name = thread.preset ?? bots.find((each) => each.id == thread.bot)?.name ?? t("Assistant");
  return (
    <>
      <Header title={<bdi>{[name, thread.folder].filter(Boolean).join(" · ")}</bdi>} back={["home"]} level={2}>
        <Action
          icon="erase"
          label={t("Delete")}
          sure={t("Erase this thread?")}
          run={async () => (go("home"), await del(path))}
        />
      </Header>
      <Talk
        path={`${path}/messages`}
        event="threads"
        own="user"
        nameOf={() => name}
        empty={t("Only you can open this thread. What you write goes to the model that the owner has chosen.")}
      >
        {thread.answering ? (
          <div class="row message">
            <span class="quiet">{t("Answering…")}</span>
            <Action run={() => del(`${path}/answer`)}>{t("Cancel")}</Action>
          </div>
        ) : (
          last.value?.items[0]?.by == "user" && (
            <div class="row message">
              {thread.error && <span class="error">{thread.error}</span>}
              <Action run={() => put(`${path}/answer`)}>{t("Try again")}</Action>
            </div>
          )
        )}
      </Talk>
    </>
  );
}

const BotForm = ({ bot, run }: { bot?: Bot; run: (given: object) => Promise<unknown> }) => (
  <Form
    fields={[
      { name: "name", label: t("Name"), value: bot?.name, most: 64 },
      { name: "instructions", label: t("Instructions"), kind: "area", value: bot?.instructions },
    ]}
    submit={t("Save")}
    run={run}
  />
);

export const Bots = () => (
  <>
    <Header title={t("Your bots")} back={["home"]} level={2} />
    <Body>
      <More<Bot> path="/family/bots" events={["threads"]} empty={t("A bot is the model with instructions of yours.")}>
        {(bot) => (
          <Row key={bot.id} title={<bdi>{bot.name}</bdi>} detail={<bdi>{bot.instructions.slice(0, 200)}</bdi>}>
            <Action kind="primary" run={() => begin({ bot: bot.id })}>
              {t("Chat")}
            </Action>
            <Opener title={t("Edit")}>
              {(close) => <BotForm bot={bot} run={(given) => put(at`/family/bots/${bot.id}`, given).then(close)} />}
            </Opener>
            <Action
              icon="erase"
              label={t("Delete")}
              sure={t("Remove {name}?", { name: bot.name })}
              run={() => del(at`/family/bots/${bot.id}`)}
            />
          </Row>
        )}
      </More>
      <Section title={t("New bot")}>
        <BotForm run={(given) => post("/family/bots", given)} />
      </Section>
    </Body>
  </>
);

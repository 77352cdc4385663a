// One's own threads with the model, and one's bots.
import { all, at, del, get, post, put } from "../api";
import type { Bot, Line, Page, Thread } from "../generated";
import { t } from "../i18n";
import { useLoad } from "../live";
import { go } from "../route";
import { Action, type Field, Form, FormOpener, Header, More, Row, Section, Subpage } from "../ui";
import { Talk } from "./Talk";

export const begin = async (fields: object) => go("home", "thread", (await post<Thread>("/family/threads", fields)).id);

export function ThreadView({ thread }: { thread: Thread }) {
  const path = at`/family/threads/${thread.id}`;
  const { value: bots = [] } = useLoad(() => all<Bot>("/family/bots"), []);
  const last = useLoad(() => get<Page<Line>>(`${path}/messages`, { limit: 1 }), [path], ["threads"]);
  const name = thread.preset ?? bots.find((each) => each.id == thread.bot)?.name ?? t("Assistant");
  return (
    <>
      <Header title={<bdi>{[name, thread.folder].filter(Boolean).join(" · ")}</bdi>} back={["home"]}>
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
            <Action label={t("Cancel")} run={() => del(`${path}/answer`)} />
          </div>
        ) : (
          last.value?.items[0]?.by == "user" && (
            <div class="row message">
              {thread.error && <span class="error">{thread.error}</span>}
              <Action label={t("Try again")} run={() => put(`${path}/answer`)} />
            </div>
          )
        )}
      </Talk>
    </>
  );
}

const fieldsOf = (bot?: Bot): Field[] => [
  { name: "name", label: t("Name"), value: bot?.name, most: 64 },
  { name: "instructions", label: t("Instructions"), kind: "area", value: bot?.instructions },
];

export const Bots = () => (
  <Subpage title={t("Your bots")} back={["home"]}>
    <More<Bot> path="/family/bots" events={["threads"]} empty={t("A bot is the model with instructions of yours.")}>
      {(bot) => (
        <Row key={bot.id} title={<bdi>{bot.name}</bdi>} detail={<bdi>{bot.instructions.slice(0, 200)}</bdi>}>
          <Action label={t("Chat")} kind="primary" run={() => begin({ bot: bot.id })} />
          <FormOpener
            title={t("Edit")}
            fields={fieldsOf(bot)}
            submit={t("Save")}
            run={(given) => put(at`/family/bots/${bot.id}`, given)}
          />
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
      <Form fields={fieldsOf()} submit={t("Save")} run={(given) => post("/family/bots", given)} />
    </Section>
  </Subpage>
);

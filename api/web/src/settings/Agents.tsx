import { at, del, get, patch, post, put } from "../api";
import { t } from "../i18n";
import { useLoad } from "../live";
import { friends, me, nameOf } from "../people";
import type { AgentInfo, AgentToken, Engines } from "../generated";
import { Action, Choice, say } from "../ui/actions";
import { Chip, Opener, Row, Section, Show } from "../ui/bits";
import { type Field, Form } from "../ui/Form";
import { More } from "../ui/More";
import { Secret } from "../ui/Secret";
import { type Option, choices } from "../words";

function Token({ name }: { name: string }) {
  const token = useLoad(() => get<AgentToken>(at`/agents/${name}/token`), [name]);
  return <Show of={token}>{(value) => <Secret label={t("Token")} text={value.token} />}</Show>;
}

const texts = (agent?: AgentInfo): Field[] => [
  {
    name: "description",
    label: t("What it does (contacts can read this)"),
    value: agent?.description,
    most: 500,
    required: false,
  },
  {
    name: "instructions",
    label: t("Instructions (private)"),
    kind: "area",
    value: agent?.instructions,
    required: false,
  },
];

function Scope({ agent, done }: { agent: AgentInfo; done: () => void }) {
  const words: Record<string, string> = { auto: t("One contact at a time"), "*": t("All contacts") };
  const people = ["*", me.value!.address, ...friends.value.map((each) => each.address)];
  const options = (ids: string[]) => [...new Set(ids)].map((id): Option => [id, words[id] ?? nameOf(id)]);
  return (
    <Form
      fields={[
        {
          name: "peers",
          label: t("Whom it may write to without your approval"),
          kind: "several",
          options: options(["auto", ...people, ...agent.peers]),
          ticked: agent.peers,
        },
        {
          name: "chat",
          label: t("Whose ordinary messages it answers"),
          kind: "several",
          options: options([...people, ...agent.chat]),
          ticked: agent.chat,
        },
      ]}
      submit={t("Save")}
      run={(given) => patch(at`/agents/${agent.name}`, given).then(done)}
    />
  );
}

function Engine({ mode, paused, external, error, model }: Engines) {
  const modes: Option[] = [
    ["none", t("Off")],
    ["builtin", t("Built-in")],
    ["external", t("External")],
    ["both", t("Both")],
  ];
  const saved = () => say(t("Saved"));
  return (
    <>
      <ul class="list">
        <Row title={t("Engine mode")} detail={error ?? external}>
          <Choice
            label={t("Engine mode")}
            value={mode}
            options={modes}
            run={(mode) => put("/engines/mode", { mode })}
          />
          <Action run={() => put("/engines/paused", { paused: !paused })}>
            {paused ? t("Resume all agents") : t("Pause all agents")}
          </Action>
        </Row>
      </ul>
      <h3>{t("The built-in agent's model")}</h3>
      <Form
        inline
        keeps
        fields={[
          { name: "url", label: t("Address"), value: model?.url, hint: "http://127.0.0.1:11434/v1" },
          { name: "name", label: t("Model"), value: model?.name },
          {
            name: "key",
            label: t("API key"),
            kind: "password",
            required: false,
            hint: model ? t("Unchanged") : undefined,
          },
        ]}
        submit={t("Save and turn on")}
        run={(given) => put("/engines/model", { ...given, key: given.key || null }).then(saved)}
      />
      <h3>{t("An external agent")}</h3>
      <Form
        inline
        keeps
        fields={[
          { name: "name", label: t("Name"), value: external ?? "", hint: "openclaw" },
          { name: "url", label: t("Address"), required: false },
        ]}
        submit={t("Save")}
        run={({ name, url }) => put("/engines/external", { name, url: url || undefined }).then(saved)}
      />
    </>
  );
}

export function Agents() {
  const engines = useLoad(() => get<Engines>("/engines"), []);
  return (
    <>
      <Section title={t("Your agents")}>
        <More<AgentInfo> path="/agents" empty={t("No agents yet.")}>
          {(agent, { name, state, kind, sensitivity, description, error } = agent) => (
            <Row
              key={name}
              title={
                <>
                  {name} <Chip state={state} />
                </>
              }
              detail={error ?? description}
            >
              {state != "revoked" && (
                <>
                  <Choice
                    label={t("What {name} may read", { name })}
                    value={sensitivity}
                    options={choices("public", "friends", "private")}
                    run={(sensitivity) => patch(at`/agents/${name}`, { sensitivity })}
                  />
                  <Opener title={t("Instructions")}>
                    {(close) => (
                      <Form
                        fields={texts(agent)}
                        submit={t("Save")}
                        run={(given) => patch(at`/agents/${name}`, given).then(close)}
                      />
                    )}
                  </Opener>
                  <Opener title={t("Scope")}>{(close) => <Scope agent={agent} done={close} />}</Opener>
                  {kind != "builtin" && <Opener title={t("Token")}>{() => <Token name={name} />}</Opener>}
                  <Action kind="danger" sure={t("Remove {name}?", { name })} run={() => del(at`/agents/${name}`)}>
                    {t("Revoke")}
                  </Action>
                </>
              )}
            </Row>
          )}
        </More>
        <Form
          fields={[{ name: "name", label: t("New agent") }, ...texts()]}
          submit={t("Add")}
          run={(given) => post("/agents", given)}
        />
      </Section>
      <Section title={t("Engines")}>
        <Show of={engines}>{(value) => <Engine {...value} />}</Show>
      </Section>
    </>
  );
}

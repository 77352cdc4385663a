import { at, patch, post, put } from "../api";
import { t } from "../i18n";
import { friends, me, nameOf } from "../people";
import type { AgentInfo, AgentToken, Engines } from "../generated";
import {
  Action,
  Chip,
  Choice,
  type Field,
  Form,
  FormOpener,
  Get,
  More,
  Opener,
  Remove,
  Row,
  Secret,
  Section,
  saySaved,
} from "../ui";
import { type Option, choices } from "../words";

const Token = ({ name }: { name: string }) => (
  <Get<AgentToken> path={at`/agents/${name}/token`}>{({ token }) => <Secret label={t("Token")} text={token} />}</Get>
);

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

function Scope({ agent }: { agent: AgentInfo }) {
  const words: Record<string, string> = { auto: t("One contact at a time"), "*": t("All contacts") };
  const people = ["*", me.value!.address, ...friends.value.map((each) => each.address)];
  const options = (ids: string[]) => [...new Set(ids)].map((id): Option => [id, words[id] ?? nameOf(id)]);
  return (
    <FormOpener
      title={t("Scope")}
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
      run={(given) => patch(at`/agents/${agent.name}`, given)}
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
          <Action
            label={paused ? t("Resume all agents") : t("Pause all agents")}
            run={() => put("/engines/paused", { paused: !paused })}
          />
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
        run={(given) => put("/engines/model", { ...given, key: given.key || null }).then(saySaved)}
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
        run={({ name, url }) => put("/engines/external", { name, url: url || undefined }).then(saySaved)}
      />
    </>
  );
}

export const Agents = () => (
  <>
    <Section title={t("Your agents")}>
      <More<AgentInfo> path="/agents" empty={t("No agents yet.")}>
        {(agent, { name, state, kind, sensitivity, description, error } = agent) => (
          <Row key={name} title={name} beside={<Chip state={state} />} detail={error ?? description}>
            {state != "revoked" && (
              <>
                <Choice
                  label={t("What {name} may read", { name })}
                  value={sensitivity}
                  options={choices("public", "friends", "private")}
                  run={(sensitivity) => patch(at`/agents/${name}`, { sensitivity })}
                />
                <FormOpener
                  title={t("Instructions")}
                  fields={texts(agent)}
                  submit={t("Save")}
                  run={(given) => patch(at`/agents/${name}`, given)}
                />
                <Scope agent={agent} />
                {kind != "builtin" && <Opener title={t("Token")}>{() => <Token name={name} />}</Opener>}
                <Remove label={t("Revoke")} name={name} path={at`/agents/${name}`} />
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
      <Get<Engines> path="/engines">{(value) => <Engine {...value} />}</Get>
    </Section>
  </>
);

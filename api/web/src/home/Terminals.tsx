import { useRef } from "preact/hooks";
import { at, del, post, put } from "../api";
import type { Terminal, Terms } from "../generated";
import { t } from "../i18n";
import { go } from "../route";
import { Action, Form, Get, Header, Row, Section, Subpage } from "../ui";
import type { Option } from "../words";
import { isHost } from "./seat";
import { begin } from "./Threads";

const KEYS = {
  Esc: "\x1b",
  Tab: "\t",
  "^C": "\x03",
  "^D": "\x04",
  "←": "\x1b[D",
  "↑": "\x1b[A",
  "↓": "\x1b[B",
  "→": "\x1b[C",
};

export function TerminalView({ terminal }: { terminal: Terminal }) {
  const frame = useRef<HTMLIFrameElement>(null);
  return (
    <>
      <Header title={<bdi>{`${terminal.name} · ${terminal.folder}`}</bdi>} back={["home"]}>
        {terminal.status != null && <span class="chip">{t("Exited with {status}", { status: terminal.status })}</span>}
        <Action
          label={t("Close")}
          kind="danger"
          run={async () => (go("home", "terminals"), await del(at`/terminals/${terminal.id}`))}
        />
      </Header>
      <iframe ref={frame} class="terminal" title={t("Terminal")} src={`/terminal.html#${terminal.id}`} />
      <div class="foot tools keys">
        {Object.entries(KEYS).map(([name, text]) => (
          <button onClick={() => frame.current!.contentWindow!.postMessage(text, location.origin)}>{name}</button>
        ))}
      </div>
    </>
  );
}

function Starting({ presets }: Terms) {
  const named = (names: string[]) => names.map((name): Option => [name, name]);
  const [all, folder] = [Object.keys(presets), { name: "folder", label: t("Folder"), required: false, hint: "~" }];
  const chatty = all.filter((name) => presets[name].chat);
  const given = ({ preset, folder }: Record<string, string>) => ({ preset: preset || null, folder: folder || null });
  return (
    <>
      <Section title={t("Terminal")}>
        <Form
          inline
          fields={[
            {
              name: "preset",
              label: t("Command"),
              kind: "select",
              required: false,
              options: [["", t("Your shell")], ...named(all)],
            },
            folder,
          ]}
          submit={t("Start")}
          run={async (fields) => go("home", "terminal", (await post<Terminal>("/terminals", given(fields))).id)}
        />
      </Section>
      {chatty.length > 0 && (
        <Section title={t("Coding chat")}>
          <Form
            inline
            fields={[{ name: "preset", label: t("Coding agent"), kind: "select", options: named(chatty) }, folder]}
            submit={t("Chat")}
            run={(fields) => begin(given(fields))}
          />
        </Section>
      )}
      <p class="quiet">{t("Add a coding agent with kith terminal preset.")}</p>
    </>
  );
}

export const Terminals = () => (
  <Subpage title={t("Terminals")} back={["home"]}>
    <Get<Terms> path="/terminals/settings">
      {(value) => (
        <>
          <ul class="card">
            <Row
              title={value.on ? t("On") : t("Off")}
              detail={t(
                "With terminals on, your browsers and phones can run anything on this machine. They are turned on only there.",
              )}
            >
              {isHost.value && (
                <Action
                  label={value.on ? t("Turn off") : t("Turn on")}
                  run={() => put("/terminals/settings", { on: !value.on })}
                />
              )}
            </Row>
          </ul>
          {value.on && <Starting {...value} />}
        </>
      )}
    </Get>
  </Subpage>
);

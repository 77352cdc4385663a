import { useState } from "preact/hooks";
import { patch, post } from "../api";
import type { Reaching } from "../generated";
import { t } from "../i18n";
import { status } from "../people";
import { Action, Avatar, Chip, Empty, Get, Name, Row, Section, saySaved } from "../ui";

export function Modes({ submit, done }: { submit: string; done: () => void }) {
  const [chosen, choose] = useState<string>();
  const modes = [
    [
      "direct",
      t("Direct only"),
      t("Nobody else is contacted. One of two friends must be able to reach the other's address."),
    ],
    ["lan", t("Local network"), t("Also finds your contacts on the same network.")],
    [
      "internet",
      t("Internet"),
      t(
        "Reaches friends behind any router. Public relays, and anyone who has your address, can learn your IP address, but never what you say.",
      ),
    ],
  ];
  return (
    <Get<Reaching> path="/network">
      {({ mode, failing }) => (
        <>
          <div class="stack tight" role="radiogroup" aria-label={t("How far should this device reach?")}>
            {modes.map(([value, label, about]) => (
              <label class="option">
                <input type="radio" name="mode" checked={value == (chosen ?? mode)} onChange={() => choose(value)} />
                <span>
                  <strong>{label}</strong>
                  <br />
                  <span class="quiet">{about}</span>
                </span>
              </label>
            ))}
          </div>
          {Object.entries(failing).map(([part, why]) => (
            <p class="error">
              {part}: {why}
            </p>
          ))}
          <Action label={submit} kind="primary" run={() => patch("/network", { mode: chosen ?? mode }).then(done)} />
        </>
      )}
    </Get>
  );
}

export const Network = () => (
  <>
    <Section title={t("How far should this device reach?")}>
      <Modes submit={t("Save")} done={saySaved} />
    </Section>
    <Section title={t("Where your contacts reach you")}>
      {status.value!.endpoints.map((each) => (
        <code>{each}</code>
      ))}
    </Section>
  </>
);

export function Sync() {
  const { paused, peers } = status.value!;
  return (
    <>
      <div>
        <Action
          label={paused ? t("Go online") : t("Work offline")}
          run={() => post(paused ? "/sync/resume" : "/sync/pause")}
        />
      </div>
      {!peers.length && <Empty>{t("Nobody yet.")}</Empty>}
      <ul class="list">
        {peers.map((peer) => {
          const behind =
            peer.connected &&
            !peer.synced &&
            t("To send: {out}. To receive: {back}.", { out: peer.to_send, back: peer.to_receive });
          return (
            <Row
              key={peer.address}
              lead={<Avatar of={peer.address} />}
              title={<Name of={peer.address} />}
              detail={behind || peer.paths.join(", ") || peer.error}
            >
              <Chip state={peer.synced ? "synced" : peer.connected ? "syncing" : "offline"} />
            </Row>
          );
        })}
      </ul>
    </>
  );
}

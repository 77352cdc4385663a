import { put } from "../api";
import type { IceServer, Servers } from "../generated";
import { t } from "../i18n";
import { Action, Form, Get, Row, Section } from "../ui";

export const Calls = () => (
  <Section title="STUN · TURN">
    <p>{t("Calls across routers need one of these servers, which then learns your IP address.")}</p>
    <Get<Servers> path="/voice/servers">
      {({ servers }) => {
        const replace = (url: string, ...added: IceServer[]) =>
          put("/voice/servers", { servers: [...servers.filter((each) => each.url != url), ...added] });
        return (
          <>
            <ul class="list">
              {servers.map(({ url, username }) => (
                <Row key={url} title={<code>{url}</code>} detail={username}>
                  <Action label={t("Remove")} kind="danger" run={() => replace(url)} />
                </Row>
              ))}
            </ul>
            <Form
              inline
              fields={[
                { name: "url", label: t("Address"), hint: "stun:HOST:3478" },
                { name: "username", label: t("Name"), required: false },
                { name: "credential", label: t("Password"), kind: "password", required: false },
              ]}
              submit={t("Add")}
              run={({ url, username, credential }) =>
                replace(url, { url: url.trim(), username: username || null, credential: credential || null })
              }
            />
          </>
        );
      }}
    </Get>
  </Section>
);

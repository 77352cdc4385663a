// Remote access, phones and the family.
import { useState } from "preact/hooks";
import { at, del, post, put } from "../api";
import type { Login, Phone, Recovery, Remoting } from "../generated";
import { family, isHost, isMember, seat } from "../home/seat";
import { day, t } from "../i18n";
import { setPush } from "../phone";
import { Action, Form, Get, More, NewSecret, Remove, Row, Secret, Section } from "../ui";

function usePairingLink() {
  const [link, setLink] = useState<string>();
  const make = async (path: string, body?: object) => setLink((await post<Login>(path, body)).link);
  return [link, make] as const;
}

const Pairing = ({ link }: { link: string }) => (
  <>
    <Secret label={t("Pairing link")} text={link} scan />
    <p class="quiet">{t("Scan it with the phone. It works once, within ten minutes.")}</p>
  </>
);

const Remote = () => (
  <Section title={t("Remote access")}>
    <Get<Remoting> path="/remote">
      {({ access, urls, fingerprint, error }) => (
        <>
          {error && <p class="error">{error}</p>}
          {urls.map((each) => (
            <code>{each}</code>
          ))}
          {fingerprint && (
            <details>
              <summary>{t("First, the phone must install and trust this certificate.")}</summary>
              <Secret label={t("Certificate")} text={`${urls[0]}/authority.crt`} scan />
              <p class="quiet">
                <code>SHA-256 {fingerprint}</code>
              </p>
            </details>
          )}
          {isHost.value && access && (
            <div>
              <Action label={t("Turn off")} run={() => del("/remote")} />
            </div>
          )}
          {isHost.value && !access && (
            <>
              <p>{t("Serves this app, encrypted, to the phones that you pair.")}</p>
              <Form
                inline
                fields={[{ name: "at", label: t("Address"), value: "0.0.0.0:8443" }]}
                submit={t("Turn on")}
                run={(given) => put("/remote", given)}
              />
            </>
          )}
        </>
      )}
    </Get>
  </Section>
);

const RecoveryCode = () => (
  <Section title={t("Recovery code")}>
    <p>{t("It opens your AI threads on a new phone. Keep it away from this one, and show it to nobody.")}</p>
    <NewSecret
      button={t("Make a recovery code")}
      sure={seat.value!.has_recovery_code ? t("The code that you have will stop working. Go on?") : undefined}
      make={async () => (await post<Recovery>("/family/me")).code}
      label={t("Recovery code")}
    />
  </Section>
);

export function Phones() {
  const [link, makeLink] = usePairingLink();
  return (
    <>
      {isMember.value ? <RecoveryCode /> : <Remote />}
      <Section title={t("Phones")}>
        <More<Phone> path="/phones" events={["family"]} empty={t("No phones yet.")}>
          {({ id, name, person, paired_at, push }) => (
            <Row
              key={id}
              title={<bdi>{name}</bdi>}
              detail={<bdi>{`${family.value.find((each) => each.id == person)?.name ?? ""} · ${day(paired_at)}`}</bdi>}
            >
              {id != seat.value!.phone ? (
                <Remove label={t("Revoke")} name={name} path={at`/phones/${id}`} />
              ) : (
                <>
                  <span class="chip good">{t("This device")}</span>
                  {"PushManager" in window && (
                    <Action label={t("Push notifications")} pressed={push} run={() => setPush(!push)} />
                  )}
                </>
              )}
            </Row>
          )}
        </More>
        {link && <Pairing link={link} />}
        {(isHost.value || isMember.value) && (
          <div>
            <Action label={t("Pair a phone of yours")} kind="primary" run={() => makeLink("/phones/links")} />
          </div>
        )}
      </Section>
    </>
  );
}

export function Family() {
  const [link, makeLink] = usePairingLink();
  return (
    <>
      <ul class="list">
        {family.value.map(({ id, name, about }) => (
          <Row key={id} title={<bdi>{name}</bdi>} detail={<bdi>{about}</bdi>}>
            {isHost.value && id != "owner" && (
              <Action label={t("Pair a new phone")} run={() => makeLink(at`/family/members/${id}/links`)} />
            )}
            {isHost.value && id != "owner" && (
              <Action
                label={t("Remove")}
                kind="danger"
                sure={t("Remove {name}, and erase their AI threads?", { name })}
                run={() => del(at`/family/members/${id}`)}
              />
            )}
          </Row>
        ))}
      </ul>
      {isHost.value && (
        <Section title={t("Invite")}>
          <p>{t("They get the family's chat and their own AI threads, and nothing else of yours.")}</p>
          <Form
            inline
            fields={[{ name: "name", label: t("Name"), most: 64 }]}
            submit={t("Make an invite")}
            run={(given) => makeLink("/family/links", given)}
          />
          {link && <Pairing link={link} />}
        </Section>
      )}
    </>
  );
}

// Remote access, phones and the family.
import { useState } from "preact/hooks";
import { at, del, get, post, put } from "../api";
import type { Login, Phone, Remoting } from "../generated";
import { family, isHost, isMember, seat } from "../home/seat";
import { day, t } from "../i18n";
import { useLoad } from "../live";
import { setPush } from "../phone";
import { Action } from "../ui/actions";
import { Row, Section, Show } from "../ui/bits";
import { Form } from "../ui/Form";
import { More } from "../ui/More";
import { Secret } from "../ui/Secret";

const Pairing = ({ link }: { link: string }) => (
  <>
    <Secret label={t("Pairing link")} text={link} scan />
    <p class="quiet">{t("Scan it with the phone. It works once, within ten minutes.")}</p>
  </>
);

function Remote() {
  const remote = useLoad(() => get<Remoting>("/remote"), []);
  return (
    <Section title={t("Remote access")}>
      <Show of={remote}>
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
                <Action run={() => del("/remote")}>{t("Turn off")}</Action>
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
      </Show>
    </Section>
  );
}

function Recovery() {
  const [code, setCode] = useState<string>();
  const make = async () => setCode((await post<{ code: string }>("/family/me")).code);
  return (
    <Section title={t("Recovery code")}>
      <p>{t("It opens your AI threads on a new phone. Keep it away from this one, and show it to nobody.")}</p>
      {code ? (
        <Secret label={t("Recovery code")} text={code} />
      ) : (
        <div>
          <Action
            sure={seat.value!.has_recovery_code ? t("The code that you have will stop working. Go on?") : undefined}
            run={make}
          >
            {t("Make a recovery code")}
          </Action>
        </div>
      )}
    </Section>
  );
}

export function Phones() {
  const [link, setLink] = useState<string>();
  return (
    <>
      {isMember.value ? <Recovery /> : <Remote />}
      <Section title={t("Phones")}>
        <More<Phone> path="/phones" events={["family"]} empty={t("No phones yet.")}>
          {({ id, name, person, paired_at, push }) => (
            <Row
              key={id}
              title={<bdi>{name}</bdi>}
              detail={<bdi>{`${family.value.find((each) => each.id == person)?.name ?? ""} · ${day(paired_at)}`}</bdi>}
            >
              {id != seat.value!.phone ? (
                <Action kind="danger" sure={t("Remove {name}?", { name })} run={() => del(at`/phones/${id}`)}>
                  {t("Revoke")}
                </Action>
              ) : (
                <>
                  <span class="chip good">{t("This device")}</span>
                  {"PushManager" in window && (
                    <Action pressed={push} run={() => setPush(!push)}>
                      {t("Push notifications")}
                    </Action>
                  )}
                </>
              )}
            </Row>
          )}
        </More>
        {link && <Pairing link={link} />}
        {(isHost.value || isMember.value) && (
          <div>
            <Action kind="primary" run={async () => setLink((await post<Login>("/phones/links")).link)}>
              {t("Pair a phone of yours")}
            </Action>
          </div>
        )}
      </Section>
    </>
  );
}

export function Family() {
  const [link, setLink] = useState<string>();
  return (
    <>
      <ul class="list">
        {family.value.map(({ id, name, about }) => (
          <Row key={id} title={<bdi>{name}</bdi>} detail={<bdi>{about}</bdi>}>
            {isHost.value && id != "owner" && (
              <Action run={async () => setLink((await post<Login>(at`/family/members/${id}/links`)).link)}>
                {t("Pair a new phone")}
              </Action>
            )}
            {isHost.value && id != "owner" && (
              <Action
                kind="danger"
                sure={t("Remove {name}, and erase their AI threads?", { name })}
                run={() => del(at`/family/members/${id}`)}
              >
                {t("Remove")}
              </Action>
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
            run={async (given) => setLink((await post<Login>("/family/links", given)).link)}
          />
          {link && <Pairing link={link} />}
        </Section>
      )}
    </>
  );
}

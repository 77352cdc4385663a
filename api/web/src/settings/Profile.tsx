import { useState } from "preact/hooks";
import { del, get, patch, put, signOut } from "../api";
import { LANGUAGES, language, speak, t } from "../i18n";
import { isMember, seat } from "../home/seat";
import { isPhone } from "../kept";
import { useLoad } from "../live";
import { me } from "../people";
import { dress, theme } from "../theme";
import type { Profile as Own } from "../generated";
import { Action, Choice, say } from "../ui/actions";
import { Row, Section, Show } from "../ui/bits";
import { Form } from "../ui/Form";
import { Secret } from "../ui/Secret";
import type { Option } from "../words";

export const Languages = () => (
  <Choice label={t("Language")} value={language.value} options={Object.entries(LANGUAGES)} run={speak} />
);

function OfOwner() {
  const own = useLoad(() => get<Own>("/profiles/self"), []);
  return (
    <>
      {" "}
      <Section title={t("You")}>
        <Show of={own}>
          {({ name, about }) => (
            <Form
              keeps
              fields={[
                { name: "name", label: t("Your name"), value: name ?? "" },
                { name: "about", label: t("About you, which anyone can read"), value: about, required: false },
              ]}
              submit={t("Save")}
              run={(_, changed) => patch("/profile", changed).then(() => say(t("Saved")))}
            />
          )}
        </Show>
      </Section>
      <Section title={t("Your card")}>
        <p class="quiet">{t("It holds no secret. Whoever has it can ask to be your contact.")}</p>
        <Secret label={t("Your card")} text={me.value!.card} />
      </Section>
    </>
  );
}

const OfMember = () => (
  <Section title={t("You")}>
    <Form
      keeps
      fields={[
        { name: "name", label: t("Your name"), value: seat.value!.name, most: 64 },
        { name: "about", label: t("About you, for the family"), value: seat.value!.about, required: false },
      ]}
      submit={t("Save")}
      run={(given) => put("/family/me", given).then(() => say(t("Saved")))}
    />
  </Section>
);

const leave = () => del(isPhone ? `/phones/${seat.value!.phone}` : "/session").then(signOut);

export function Profile() {
  const [permission, setPermission] = useState(globalThis.Notification?.permission);
  const themes: Option[] = [
    ["system", t("As the system")],
    ["light", t("Light")],
    ["dark", t("Dark")],
  ];
  return (
    <>
      {isMember.value ? <OfMember /> : <OfOwner />}
      <Section title={t("This browser")}>
        <ul class="list">
          <Row title={t("Language")}>
            <Languages />
          </Row>
          <Row title={t("Appearance")}>
            <Choice label={t("Appearance")} value={theme()} options={themes} run={async (chosen) => dress(chosen)} />
          </Row>
          {!isPhone && (
            <Row title={t("Notifications")}>
              {permission == "default" ? (
                <Action run={async () => setPermission(await Notification.requestPermission())}>{t("Turn on")}</Action>
              ) : (
                <span class="chip">{permission == "granted" ? t("On") : t("Off")}</span>
              )}
            </Row>
          )}
        </ul>
        <div>
          <Action
            sure={
              isPhone
                ? t(
                    "This unpairs the phone. A member with no other phone and no recovery code loses their AI threads. Go on?",
                  )
                : undefined
            }
            run={leave}
          >
            {t("Sign out")}
          </Action>
        </div>
      </Section>
    </>
  );
}

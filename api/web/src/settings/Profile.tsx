import { useState } from "preact/hooks";
import { del, patch, put, signOut } from "../api";
import { LANGUAGES, language, speak, t } from "../i18n";
import { isMember, seat } from "../home/seat";
import { isPhone } from "../kept";
import { me } from "../people";
import { dress, theme } from "../theme";
import type { Profile as Own } from "../generated";
import { Action, Choice, Form, Get, Row, Secret, Section, saySaved } from "../ui";
import type { Option } from "../words";

export const Languages = () => (
  <Choice label={t("Language")} value={language.value} options={Object.entries(LANGUAGES)} run={speak} />
);

const OfOwner = () => (
  <>
    <Section title={t("You")}>
      <Get<Own> path="/profiles/self">
        {({ name, about }) => (
          <Form
            keeps
            fields={[
              { name: "name", label: t("Your name"), value: name ?? "" },
              { name: "about", label: t("About you, which anyone can read"), value: about, required: false },
            ]}
            submit={t("Save")}
            run={(_, changed) => patch("/profile", changed).then(saySaved)}
          />
        )}
      </Get>
    </Section>
    <Section title={t("Your card")}>
      <p class="quiet">{t("It holds no secret. Whoever has it can ask to be your contact.")}</p>
      <Secret label={t("Your card")} text={me.value!.card} />
    </Section>
  </>
);

const OfMember = () => (
  <Section title={t("You")}>
    <Form
      keeps
      fields={[
        { name: "name", label: t("Your name"), value: seat.value!.name, most: 64 },
        { name: "about", label: t("About you, for the family"), value: seat.value!.about, required: false },
      ]}
      submit={t("Save")}
      run={(given) => put("/family/me", given).then(saySaved)}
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
                <Action label={t("Turn on")} run={async () => setPermission(await Notification.requestPermission())} />
              ) : (
                <span class="chip">{permission == "granted" ? t("On") : t("Off")}</span>
              )}
            </Row>
          )}
        </ul>
        <div>
          <Action
            label={t("Sign out")}
            sure={
              isPhone
                ? t(
                    "This unpairs the phone. A member with no other phone and no recovery code loses their AI threads. Go on?",
                  )
                : undefined
            }
            run={leave}
          />
        </div>
      </Section>
    </>
  );
}

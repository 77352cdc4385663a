import { useEffect, useRef, useState } from "preact/hooks";
import { patch } from "./api";
import { Connect } from "./chats/Connect";
import { t } from "./i18n";
import { me } from "./people";
import { Phrase } from "./settings/Backup";
import { Modes } from "./settings/Network";
import { Languages } from "./settings/Profile";
import { Form } from "./ui";
import type { Me } from "./generated";

export function FirstRun({ done }: { done: () => void }) {
  const [step, setStep] = useState(0);
  const [name, setName] = useState("");
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => void (step && heading.current?.focus()), [step]);
  const next = () => setStep(step + 1);
  // The name marks the first run as over, so it is saved only once the phrase has been seen.
  const keep = async () => {
    me.value = await patch<Me>("/identity", { name });
    next();
  };
  const titles = [
    t("Welcome to Kithmesh"),
    t("Your recovery phrase"),
    t("How far should this device reach?"),
    t("Connect with someone"),
  ];
  return (
    <main class="alone">
      <div class="card stack">
        <p class="quiet">{t("Step {step} of {steps}", { step: step + 1, steps: titles.length })}</p>
        <h1 ref={heading} tabIndex={-1}>
          {titles[step]}
        </h1>
        {step == 0 && (
          <>
            <p>{t("A private mesh for you, your friends and your agents. There is no server and no account.")}</p>
            <Form
              fields={[{ name: "name", label: t("Your name"), value: name, most: 64 }]}
              submit={t("Continue")}
              run={async (given) => (setName(given.name), next())}
            />
            <Languages />
          </>
        )}
        {step == 1 && (
          <>
            <Phrase />
            <Form
              fields={[{ name: "kept", label: t("I have written it down"), kind: "checkbox", required: true }]}
              submit={t("Continue")}
              run={keep}
            />
            <button onClick={() => setStep(0)}>{t("Back")}</button>
          </>
        )}
        {step == 2 && <Modes submit={t("Continue")} done={next} />}
        {step == 3 && (
          <>
            <Connect done={done} />
            <button onClick={done}>{t("Done")}</button>
          </>
        )}
      </div>
    </main>
  );
}

import { signal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { keepSession, knownKeys, post, resume, session } from "./api";
import type { Session } from "./generated";
import { t } from "./i18n";
import { isPhone } from "./kept";
import { coalesced, repeat } from "./live";
import { route } from "./route";
import { Form, explain, say } from "./ui";

const RESUME_MS = 3000;
const refusal = signal("");
// A member's link is still good after it has asked for their recovery code.
let followed = "";

async function redeem(code: string, recovery?: string) {
  const name = /iPhone|iPad|Android|Mac|Windows|Linux(?!.*Android)/.exec(navigator.userAgent)?.[0];
  const proof = isPhone ? { earlier: knownKeys(), recovery } : {};
  keepSession((await post<Session>("/session", { code, name, ...proof })).key);
  followed = refusal.value = "";
}

/** A link that was used already leaves the session that there is, if any. */
export async function followLink() {
  const [first, code] = route.value;
  if (first != "login" && first != "pair") return;
  followed = location.href;
  history.replaceState(null, "", "/");
  route.value = [""];
  await redeem(code).catch((error) => (session.value ? say(explain(error)) : (refusal.value = explain(error))));
}

function Pairing() {
  useEffect(() => repeat(coalesced(resume), RESUME_MS), []);
  // An app on an iPhone's home screen shares nothing with the browser that scanned the code.
  return (
    <>
      <p>{t("Scan a pairing code from the node's settings, or paste its link.")}</p>
      <Form
        key={refusal.value && followed}
        fields={[
          { name: "link", label: t("Pairing link"), value: followed },
          { name: "recovery", label: t("Recovery code, if you have one"), required: false },
        ]}
        submit={t("Sign in")}
        run={({ link, recovery }) => redeem(link.trim().split("/").at(-1), recovery)}
      />
    </>
  );
}

export const SignIn = () => (
  <main class="alone">
    <div class="card stack">
      <img src="/icon.svg" alt="" width="48" />
      <h1>{t("Sign in")}</h1>
      {refusal.value && <p class="error">{refusal.value}</p>}
      {isPhone ? (
        <Pairing />
      ) : (
        <>
          <p>{t("Run this on the machine of your node. Each link that it opens works once.")}</p>
          <pre>kith open</pre>
        </>
      )}
    </div>
  </main>
);

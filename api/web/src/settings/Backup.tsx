import { useState } from "preact/hooks";
import { get, post, url } from "../api";
import type { Finding, Health } from "../generated";
import { t } from "../i18n";
import { useLoad } from "../live";
import { Action, Alert, Opener, Row, Section, Show, useAction } from "../ui";

export function Phrase() {
  const found = useLoad(() => post<{ phrase: string | null }>("/phrase"), []);
  return (
    <Show of={found}>
      {({ phrase }) =>
        phrase ? (
          <>
            <p>
              {t(
                "Write these words down and keep them offline. They bring you back on a new device, and whoever has them can be you.",
              )}
            </p>
            <ol class="phrase" lang="en" translate={false}>
              {phrase.split(" ").map((word) => (
                <li>{word}</li>
              ))}
            </ol>
          </>
        ) : (
          <p>{t("The phrase is on your first device, and not on this one.")}</p>
        )
      }
    </Show>
  );
}

/** A browser does not say why a download failed, so the node is asked first whether it would. */
async function download() {
  const answer = await fetch(url("/backup"));
  if (!answer.ok) throw new Error((await answer.json()).detail);
  await answer.body?.cancel();
  Object.assign(document.createElement("a"), { href: url("/backup"), download: "kithmesh.backup" }).click();
}

export function Backup() {
  const { busy, error, act } = useAction();
  const [findings, setFindings] = useState<Finding[]>([]);
  const tones: Record<string, [string, string]> = {
    ok: ["good", t("Fine")],
    warning: ["warn", t("Warning")],
    problem: ["bad", t("Problem")],
  };
  return (
    <>
      <Section title={t("Backup")}>
        <p>
          {t(
            "One encrypted file with your messages, contacts and files, but not your notes. Restoring it takes your recovery phrase.",
          )}
        </p>
        <div class="tools">
          <a
            class="button primary"
            href={url("/backup")}
            aria-busy={busy}
            onClick={(event) => {
              event.preventDefault();
              act(download);
            }}
          >
            {t("Download a backup")}
          </a>
          <Opener title={t("Your recovery phrase")}>{() => <Phrase />}</Opener>
        </div>
        {error && <Alert text={error} />}
      </Section>
      <Section title={t("Health")}>
        <div>
          <Action label={t("Check now")} run={async () => setFindings((await get<Health>("/doctor")).findings)} />
        </div>
        <ul class="list">
          {findings.map(({ check, level, detail }) => (
            <Row title={check} detail={detail}>
              <span class={`chip ${tones[level][0]}`}>{tones[level][1]}</span>
            </Row>
          ))}
        </ul>
      </Section>
    </>
  );
}

// What the vault leaves to its owner: an old backup's marks, files that went missing, and notes that ask to be public.
import { del, get, put } from "../api";
import { t } from "../i18n";
import { useLoad } from "../live";
import type { VaultStatus } from "../generated";
import { Action, Opener } from "../ui";
import { RESCAN_SECONDS } from "./Sharing";

export function VaultNotices() {
  const { value } = useLoad(() => get<VaultStatus>("/vault"), [], [], RESCAN_SECONDS);
  if (!value) return null;
  const { path, state, held, allow_published: isAllowed, published, missing } = value;
  return (
    <>
      {state == "paused" && <p class="banner">{t("The vault's folder is missing. Nothing has been taken back.")}</p>}
      {held && (
        <p class="banner">
          {t("The vault came from a backup, so nothing of it leaves yet. First close again what you had closed since.")}
          <Action label={t("Continue")} run={() => put("/vault", { path })} />
        </p>
      )}
      {missing.map((folder) => (
        <p class="banner" key={folder}>
          {t("The files of {folder} are missing. Those you share them with keep them.", { folder: `${folder}/` })}
          <Action
            label={t("I deleted them")}
            sure={t("Delete their copies too?")}
            run={() => del("/vault/missing", { folder })}
          />
        </p>
      ))}
      {published.length > 0 && (
        <div class="foot row">
          <Opener title={t("Notes with published: true")}>
            {(close) => (
              <div class="stack">
                <p>
                  {isAllowed
                    ? t("Anyone who has your card can read these.")
                    : t("These are private. Should that key let anyone who has your card read a note?")}
                </p>
                <ul>
                  {published.map((each) => (
                    <li key={each}>
                      <bdi>{each}</bdi>
                    </li>
                  ))}
                </ul>
                <Action
                  label={isAllowed ? t("Make them private") : t("Make them public")}
                  run={() => put("/vault", { path, allow_published: !isAllowed }).then(close)}
                />
              </div>
            )}
          </Opener>
        </div>
      )}
    </>
  );
}

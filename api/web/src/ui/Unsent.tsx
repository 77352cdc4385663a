import { t } from "../i18n";
import { discard, letters, retry } from "../outbox";
import { Tool } from "./bits";

/** What the node does not have yet. */
export const Unsent = ({ place }: { place: string }) => (
  <div class="unsent" role="status">
    {letters.value
      .filter((each) => each.place == place)
      .map((letter) => (
        <div class="row" key={letter.key}>
          <div class="grow">
            <p dir="auto">
              {[letter.text, ...[...letter.files, ...(letter.attachments ?? [])].map((file) => file.name)]
                .filter(Boolean)
                .join(" · ")}
            </p>
            <p class={letter.error ? "error" : "quiet"}>{letter.error ?? t("Waiting for your node")}</p>
          </div>
          {letter.error && (
            <button type="button" data-guarded onClick={() => retry(letter)}>
              {t("Try again")}
            </button>
          )}
          <Tool icon="close" label={t("Discard")} press={() => discard(letter)} guarded />
        </div>
      ))}
  </div>
);

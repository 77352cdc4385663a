// What the household must be told on every screen, until they have dealt with it.
import { signal } from "@preact/signals";
import { t } from "../i18n";
import { isPhone } from "../kept";
import { href } from "../route";
import { Action } from "../ui";
import { isMember, seat } from "./seat";

const TOLD = "kith.authority-replaced";
const isTold = signal(!!localStorage.getItem(TOLD));
const acknowledge = async () => (localStorage.setItem(TOLD, "yes"), (isTold.value = true));

export const Notices = () => (
  <>
    {seat.value?.authority_replaced && !isTold.value && (
      <p class="banner">
        {t(
          "The old certificate was unsafe. On each phone, remove every one named Kithmesh home, and install the new one.",
        )}
        {isPhone ? (
          <a href="/authority.crt">{t("Certificate")}</a>
        ) : (
          <a href={href("settings", "phones")}>{t("Phones")}</a>
        )}
        <Action label={t("Done")} run={acknowledge} />
      </p>
    )}
    {isMember.value && !seat.value!.has_recovery_code && (
      <p class="banner">
        {t("If you lose your phones, you lose your AI threads, unless you have a recovery code.")}
        <a href={href("settings", "phones")}>{t("Recovery code")}</a>
      </p>
    )}
  </>
);

import { t } from "../i18n";
import { route } from "../route";
import { Entry, Header, Subpage } from "../ui";
import { Agents } from "./Agents";
import { Backup } from "./Backup";
import { isHost, isMember } from "../home/seat";
import { Calls } from "./Calls";
import { Family, Phones } from "./Household";
import { Contacts } from "./Contacts";
import { Devices } from "./Devices";
import { Mailboxes } from "./Mailboxes";
import { Network, Sync } from "./Network";
import { Plugins } from "./Plugins";
import { Profile } from "./Profile";
import { Teams } from "./Teams";

const FOR_MEMBERS = ["profile", "phones", "family"];
// A phone could change nothing in these.
const FOR_THE_HOST = ["calls", "plugins", "network", "mailboxes", "teams"];

export function Settings() {
  const every = [
    ["profile", t("Profile"), Profile],
    ["contacts", t("Contacts"), Contacts],
    ["devices", t("Devices"), Devices],
    ["phones", t("Phones"), Phones],
    ["family", t("Family"), Family],
    ["calls", t("Calls"), Calls],
    ["agents", t("Agents"), Agents],
    ["plugins", t("Plugins"), Plugins],
    ["network", t("Network"), Network],
    ["sync", t("Sync"), Sync],
    ["mailboxes", t("Mailboxes"), Mailboxes],
    ["teams", t("Teams"), Teams],
    ["backup", t("Backup"), Backup],
  ] as const;
  const parts = every.filter(([name]) =>
    isMember.value ? FOR_MEMBERS.includes(name) : isHost.value || !FOR_THE_HOST.includes(name),
  );
  const chosen = parts.find(([name]) => name == route.value[1]);
  const [current, title, Part] = chosen ?? parts[0];
  return (
    <div class={`split narrow ${chosen ? "opened" : ""}`}>
      <div class="side">
        <Header title={t("Settings")} />
        <nav class="scroll" aria-label={t("Settings")}>
          {parts.map(([name, label]) => (
            <Entry to={["settings", name]} current={name == current}>
              {label}
            </Entry>
          ))}
        </nav>
      </div>
      <div class="pane">
        <Subpage title={title} back={["settings"]}>
          <Part />
        </Subpage>
      </div>
    </div>
  );
}

import { at, patch } from "../api";
import type { PluginInfo } from "../generated";
import { t } from "../i18n";
import { status } from "../people";
import { Action, Chip, Empty, FormOpener, More, Row } from "../ui";

export function Plugins() {
  if (!status.value?.has_vault) return <Empty>{t("Choose a folder of notes in the Library first.")}</Empty>;
  return (
    <More<PluginInfo> path="/vault/plugins" empty={t("Nothing was found.")}>
      {({ name, description, state, error, settings }) => {
        const change = (fields: unknown) => patch(at`/vault/plugins/${name}`, fields);
        const isOff = state == "inactive";
        return (
          <Row key={name} title={name} beside={<Chip state={state} />} detail={error ?? description}>
            <FormOpener
              title={t("Settings")}
              fields={[{ name: "text", label: "JSON", kind: "area", value: JSON.stringify(settings, null, 2) }]}
              submit={t("Save")}
              run={async ({ text }) => change({ settings: JSON.parse(text) })}
            />
            <Action
              label={isOff ? t("Turn on") : t("Turn off")}
              sure={
                isOff ? t("A plugin runs with all your rights, and may download what it needs. Turn it on?") : undefined
              }
              run={() => change({ active: isOff })}
            />
          </Row>
        );
      }}
    </More>
  );
}

import { at, post } from "../api";
import { isHost } from "../home/seat";
import { t } from "../i18n";
import { me, short, status } from "../people";
import type { DeviceInfo, Invitation } from "../generated";
import { Action, Chip, CutOff, Form, More, NewSecret, Opener, Row, Section } from "../ui";

const Revoking = (props: { device: string; submit: string; keepLater?: boolean; done: () => void }) => (
  <Form
    fields={[
      {
        name: "phrase",
        label: t("Your recovery phrase, unless this is your first device"),
        kind: "password",
        required: false,
      },
    ]}
    submit={props.submit}
    run={({ phrase }) =>
      post(at`/devices/${props.device}/revoke`, { phrase: phrase || null, keep_later: props.keepLater }).then(
        props.done,
      )
    }
  />
);

export const Devices = () => (
  <>
    {isHost.value && !!status.value?.standing_by.length && (
      <Section title={t("Take over")}>
        <p>{t("Phones, the vault, agents, tools and jobs are still with another machine.")}</p>
        <div>
          <Action
            label={t("Take over")}
            sure={t("Do this only if that machine is gone for good. Go on?")}
            run={() => post("/devices/take-over")}
          />
        </div>
      </Section>
    )}
    <More<DeviceInfo> path="/devices" events={["device", "cut"]} empty="">
      {(each) => (
        <Row key={each.device} title={<bdi>{each.name ?? short(each.device)}</bdi>} detail={<code>{each.device}</code>}>
          {each.this ? (
            <span class="chip good">{t("This device")}</span>
          ) : (
            <Chip state={each.revoked ? "revoked" : each.connected ? "online" : "offline"} />
          )}
          {each.void_writing > 0 && (
            <CutOff count={each.void_writing} author={me.value?.address ?? ""}>
              {(close) => (
                <>
                  <p>{t("Accept them only if nobody else has used that device.")}</p>
                  <Revoking device={each.device} submit={t("Accept all")} keepLater done={close} />
                </>
              )}
            </CutOff>
          )}
          {!each.this && !each.revoked && (
            <Opener title={t("Revoke")}>
              {(close) => (
                <>
                  <p>{t("It will get nothing more, and this cannot be undone.")}</p>
                  <Revoking device={each.device} submit={t("Revoke")} done={close} />
                </>
              )}
            </Opener>
          )}
        </Row>
      )}
    </More>
    <Section title={t("Link another device")}>
      <p>{t("Run the command there. Whoever has it can become one of your devices.")}</p>
      <NewSecret
        button={t("Make a link")}
        kind="primary"
        make={async () => `kith device join ${(await post<Invitation>("/devices/links")).link}`}
        label={t("Command")}
      />
    </Section>
  </>
);

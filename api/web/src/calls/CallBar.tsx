import { useEffect, useState } from "preact/hooks";
import { t } from "../i18n";
import { repeat } from "../live";
import { notify } from "../notifying";
import { nameOf } from "../people";
import { Action, Avatar, Name } from "../ui";
import { accept, call, connectedAt, hangUp, held, isMuted, mute } from "./call";
import { duration } from "./record";

const RING_MS = 2500;

/** A browser lets a page sound only once it has been touched. */
function ring() {
  if (!navigator.userActivation?.hasBeenActive) return;
  const sound = new AudioContext();
  const [tone, gain] = [new OscillatorNode(sound, { frequency: 660 }), new GainNode(sound, { gain: 0 })];
  tone.connect(gain).connect(sound.destination);
  tone.start();
  const beep = () =>
    [0, 0.2, 0.35, 0.55].forEach((delay, step) =>
      gain.gain.setTargetAtTime(step % 2 ? 0 : 0.15, sound.currentTime + delay, 0.01),
    );
  const timer = (beep(), setInterval(beep, RING_MS));
  return () => (clearInterval(timer), sound.close());
}

function Clock({ since }: { since: number }) {
  const [now, setNow] = useState(since);
  useEffect(() => repeat(() => setNow(Date.now()), 500), []);
  return <span role="timer">{duration((now - since) / 1000)}</span>;
}

export function CallBar() {
  const now = call.value;
  const isRinging = now?.state == "ringing" && !now.outgoing;
  useEffect(() => {
    if (!isRinging) return;
    notify(nameOf(now.peer), t("Incoming call"), "chats", now.peer);
    return ring();
  }, [isRinging, now?.id]);
  if (!now || now.state == "ended") return null;
  const standing = isRinging
    ? t("Incoming call")
    : !held.value
      ? t("In a call elsewhere")
      : now.state == "ringing"
        ? t("Ringing…")
        : t("Connecting…");
  return (
    <div class="call row" role="group" aria-label={t("Call")}>
      <Avatar of={now.peer} />
      <div class="grow">
        <strong>
          <Name of={now.peer} />
        </strong>
        <div class="quiet">{connectedAt.value ? <Clock since={connectedAt.value} /> : standing}</div>
      </div>
      {isRinging && <Action label={t("Accept")} kind="primary" run={() => accept(now)} />}
      {held.value && (
        <button aria-pressed={isMuted.value} onClick={mute}>
          {t("Mute")}
        </button>
      )}
      <Action label={isRinging ? t("Decline") : t("Hang up")} kind="danger" run={hangUp} />
    </div>
  );
}

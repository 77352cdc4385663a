// This page's side of a voice call. The node rings and keeps time; the sound goes between browsers.
import { signal } from "@preact/signals";
import { at, del, get, post } from "../api";
import type { Page, Servers, VoiceCall } from "../generated";
import { t } from "../i18n";
import { coalesced, on, repeat, together } from "../live";
import { explain, say } from "../ui/actions";

interface Line {
  id: string;
  link: RTCPeerConnection;
  microphone: MediaStream;
  speaker: HTMLAudioElement;
}

const [GATHER_MS, KEEP_MS] = [4000, 5000];
export const call = signal<VoiceCall>();
/** Another tab or phone may hold it instead. */
export const held = signal<Line>();
export const connectedAt = signal<number>();
export const isMuted = signal(false);

function release(line: Line) {
  line.link.close();
  line.microphone.getTracks().forEach((track) => track.stop());
  line.speaker.srcObject = null;
  if (held.value == line) [held.value, connectedAt.value, isMuted.value] = [undefined, undefined, false];
}

const refresh = coalesced(async () => {
  const line = held.value;
  const now = (call.value = (await get<Page<VoiceCall>>("/voice/calls")).items[0]);
  if (!line) return;
  if (now?.id != line.id || now.state == "ended") release(line);
  else if (now.outgoing && now.sdp && !line.link.remoteDescription) {
    await line.link.setRemoteDescription({ type: "answer", sdp: now.sdp }).catch(fail);
  }
});

export async function hangUp() {
  const id = held.value?.id ?? call.value?.id;
  if (held.value) release(held.value);
  if (id) call.value = await del<VoiceCall>(at`/voice/calls/${id}`);
}

function fail() {
  say(t("The call could not be connected. Across routers it needs a STUN or TURN server."));
  hangUp().catch(() => {});
}

/** All candidates go with the description, so one signal each way is enough. */
async function connect(offer: string | null, tell: (sdp: string) => Promise<VoiceCall>) {
  const { servers } = await get<Servers>("/voice/servers");
  const link = new RTCPeerConnection({
    iceServers: servers.map(({ url, username, credential }) => ({
      urls: url,
      username: username ?? undefined,
      credential: credential ?? undefined,
    })),
  });
  const line = { id: "", link, microphone: new MediaStream(), speaker: Object.assign(new Audio(), { autoplay: true }) };
  try {
    line.microphone = await navigator.mediaDevices.getUserMedia({ audio: true });
    link.addTrack(line.microphone.getAudioTracks()[0], line.microphone);
    link.ontrack = ({ track }) => track.kind == "audio" && (line.speaker.srcObject = new MediaStream([track]));
    link.onconnectionstatechange = () => {
      if (link.connectionState == "connected") connectedAt.value ??= Date.now();
      if (link.connectionState == "failed") fail();
    };
    if (offer) await link.setRemoteDescription({ type: "offer", sdp: offer });
    const gathered = new Promise((done) => {
      link.onicecandidate = ({ candidate }) => candidate || done(null);
      setTimeout(done, GATHER_MS);
    });
    await link.setLocalDescription();
    await gathered;
    line.id = (call.value = await tell(link.localDescription!.sdp)).id;
  } catch (error) {
    release(line);
    throw error;
  }
  held.value = line;
  refresh();
}

export const dial = (to: string) => connect(null, (sdp) => post("/voice/calls", { to, sdp }));
export const accept = ({ id, sdp }: VoiceCall) => connect(sdp, (sdp) => post(at`/voice/calls/${id}/accept`, { sdp }));

export function mute() {
  isMuted.value = !isMuted.value;
  held.value?.microphone.getAudioTracks().forEach((track) => (track.enabled = !isMuted.value));
}

export function following() {
  const keep = () => held.value && post(at`/voice/calls/${held.value.id}/keep`).then(refresh, refresh);
  const leave = () => held.value && hangUp().catch((error) => say(explain(error)));
  const stop = together(on(["call"], refresh), repeat(keep, KEEP_MS));
  addEventListener("pagehide", leave);
  refresh();
  return () => {
    stop();
    removeEventListener("pagehide", leave);
    if (held.value) release(held.value);
  };
}

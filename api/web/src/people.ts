// Whom and what every screen refers to.
import { computed, signal } from "@preact/signals";
import { all, get } from "./api";
import { t } from "./i18n";
import { ANYTHING, ERASURES, MESSAGES, coalesced, on, repeat, together } from "./live";
import type { Approval, Contact, Conversation, Me, Member, Message, Request, Room, Status } from "./generated";
import type { Option } from "./words";

const STATUS_MS = 2000;

export const me = signal<Me>();
export const status = signal<Status>();
export const contacts = signal<Contact[]>([]);
export const rooms = signal<Room[]>([]);
export const conversations = signal<Conversation[]>();
export const requests = signal<Request[]>([]);
export const approvals = signal<Approval[]>([]);
const fellows = signal(new Map<string, Member>());

const book = computed(
  () => new Map([...requests.value.map((each) => each.contact), ...contacts.value].map((each) => [each.address, each])),
);
export const friends = computed(() => contacts.value.filter((each) => each.trust == "direct"));
export const unread = computed(() => (conversations.value ?? []).reduce((sum, each) => sum + each.unread, 0));

export const newestFirst = (listed: Conversation[]) =>
  listed.toSorted((a, b) => Date.parse(b.last.sent_at) - Date.parse(a.last.sent_at));
export const isRoom = (id: string) => id.startsWith("room:");
export const isMe = (address: string) => address == me.value?.address;
export const isOnline = (address: string) => !!status.value?.peers.some((p) => p.address == address && p.connected);
export const placeOf = (message: Message) => (isRoom(message.to) || isMe(message.from) ? message.to : message.from);
export const short = (address: string) => address.replace("did:key:z6Mk", "").slice(0, 8);

/** A name that you did not choose is only a claim, so part of the address goes with it. */
export function nameOf(id: string, claimed?: string | null) {
  if (isRoom(id)) return rooms.value.find((room) => room.id == id)?.name ?? t("A room");
  if (isMe(id)) return t("You");
  const known = book.value.get(id) ?? fellows.value.get(id);
  const name = known?.name ?? claimed;
  return known?.alias ?? (name ? `${name} ~${short(id)}` : `~${short(id)}`);
}

/** People as the options of a list. */
export const named = (people: { address: string }[]) => people.map(({ address }): Option => [address, nameOf(address)]);

async function loadRooms() {
  rooms.value = await all<Room>("/rooms", { state: "all" });
  const isKnown = (address: string) => book.value.has(address) || isMe(address) || fellows.value.get(address)?.name;
  const mixed = rooms.value.filter((room) => room.state == "joined" && !room.members.every(isKnown));
  const members = await Promise.all(mixed.map((room) => all<Member>(`/rooms/${room.id}/members`)));
  fellows.value = new Map([...fellows.value, ...members.flat().map((each) => [each.address, each] as const)]);
}

export const loadConversations = coalesced(async () => (conversations.value = await all("/conversations")));

export function follow() {
  const loadStatus = coalesced(async () => (status.value = await get("/status")));
  const loads: [string[], () => unknown][] = [
    [[], coalesced(async () => (me.value = await get("/identity")))],
    [["contact", "request"], coalesced(async () => (contacts.value = await all("/contacts")))],
    [["contact", "request", ...ERASURES], coalesced(async () => (requests.value = await all("/requests")))],
    [["room", "cut"], coalesced(loadRooms)],
    [["approval", ...ERASURES], coalesced(async () => (approvals.value = await all("/approvals")))],
    [[...MESSAGES, "contact", "room", "read"], loadConversations],
    [[], loadStatus],
  ];
  const stops = loads.map(([events, load]) => (load(), on([ANYTHING, ...events], load)));
  return together(
    ...stops,
    repeat(() => document.hidden || loadStatus(), STATUS_MS),
  );
}

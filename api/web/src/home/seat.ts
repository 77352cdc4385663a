// Who is signed in: the owner, here or on a phone, or a member of their family.
import { computed, signal } from "@preact/signals";
import { all, get } from "../api";
import type { Person, Seat } from "../generated";
import { ANYTHING, coalesced, on, repeat, together } from "../live";

const POLL_MS = 3000;
export const seat = signal<Seat>();
export const family = signal<Person[]>([]);
export const isHost = computed(() => seat.value?.role == "host");
export const isMember = computed(() => seat.value?.role == "member");

/** This is also how a page finds that its node is back, or that it has been revoked. */
export function followSeat() {
  seat.value = undefined;
  const load = coalesced(async () => {
    const now = await get<Seat>("/family/me");
    if (JSON.stringify(now) != JSON.stringify(seat.value)) seat.value = now;
  });
  const loadFamily = coalesced(async () => (family.value = await all("/family/members")));
  const stop = on([ANYTHING, "family"], () => (load(), loadFamily()));
  load().then(loadFamily);
  return together(stop, repeat(load, POLL_MS));
}

// Only a window of a long conversation is in the page. It slides as one nears either end.
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { at, post } from "../api";
import { day, t } from "../i18n";
import { on } from "../live";
import { conversations, isMe, loadConversations, nameOf, placeOf } from "../people";
import type { Message } from "../generated";
import { Empty, Failure, Spinner, Tool } from "../ui";
import { Bubble } from "./Bubble";
import { gist } from "./gist";
import { useHistory } from "./history";

const [WINDOW, STRIDE] = [120, 30];
const [NEAR_PX, END_PX] = [1200, 60];

function useMarkRead(place: string, last: string | undefined) {
  const unread = conversations.value?.find((each) => each.peer == place)?.unread;
  useEffect(() => {
    const mark = () => {
      if (unread && last && !document.hidden)
        post(at`/conversations/${place}/read`, { up_to: last }).then(loadConversations, () => {});
    };
    mark();
    document.addEventListener("visibilitychange", mark);
    return () => document.removeEventListener("visibilitychange", mark);
  }, [last, unread]);
}

export function Messages({ place, reply }: { place: string; reply: (to: Message) => void }) {
  const history = useHistory(place);
  const { items = [] } = history;
  const byId = useMemo(() => new Map(items.map((each, index) => [each.id, index])), [items]);
  // The window's last message, or none while it follows the end.
  const [last, setLast] = useState<string>();
  const [news, setNews] = useState<string>();
  const box = useRef<HTMLDivElement>(null);
  const pinned = useRef(0);
  const anchor = useRef<{ row: HTMLElement; offset: number }>(undefined);
  const end = (byId.get(last ?? "") ?? items.length - 1) + 1;
  const start = Math.max(0, end - WINDOW);
  const newest: Message | undefined = items[byId.get(news ?? "") ?? -1];
  useMarkRead(place, last ? undefined : items.at(-1)?.id);
  useEffect(
    () =>
      on(["message", "sent"], (message: Message) => {
        if (placeOf(message) != place) return;
        if (isMe(message.from) && !message.agent) setLast(undefined);
        else setNews(message.id);
      }),
    [],
  );

  function hold() {
    const [element, held] = [box.current, anchor.current];
    if (element && !last) {
      element.scrollTop = element.scrollHeight;
      pinned.current = element.scrollTop;
    } else if (element && held?.row.isConnected && held.row.offsetTop != held.offset) {
      element.scrollTop += held.row.offsetTop - held.offset;
      held.offset = held.row.offsetTop;
    }
  }
  const holding = useRef(hold);
  holding.current = hold;
  useLayoutEffect(hold);
  useEffect(() => {
    // Pictures and cards grow after they are drawn.
    const observer = new ResizeObserver(() => holding.current());
    if (box.current) [box.current, box.current.firstElementChild!].forEach((each) => observer.observe(each));
    return () => observer.disconnect();
  }, [!history.items]);

  function scrolled() {
    const element = box.current!;
    // It is only the end moving away, as something there has grown.
    if (!last && element.scrollTop >= pinned.current) return;
    const below = element.scrollHeight - element.scrollTop - element.clientHeight;
    const row = [...element.querySelectorAll<HTMLElement>(".message")].find(
      (each) => each.offsetTop >= element.scrollTop,
    );
    anchor.current = row && { row, offset: row.offsetTop };
    if (start < 5 * STRIDE && history.before && below > END_PX) history.older();
    if (end == items.length && below < END_PX) setLast(undefined);
    else if (element.scrollTop < NEAR_PX && start > 0) setLast(items[end - 1 - Math.min(start, STRIDE)].id);
    else setLast(items[Math.min(items.length, end + (below < NEAR_PX ? STRIDE : 0)) - 1].id);
  }
  useEffect(() => void (last && box.current && scrolled()), [items]);

  if (history.error) return <Failure error={history.error} retry={history.refresh} />;
  if (!history.items) return <Spinner />;
  return (
    <div class="messages">
      <div class="scroll" ref={box} onScroll={scrolled} tabIndex={0} role="region" aria-label={t("Messages")}>
        <div>
          {!items.length && <Empty>{t("No messages yet.")}</Empty>}
          {items.slice(start, end).map((message, index) => {
            const before: Message | undefined = items[start + index - 1];
            const isNewDay = new Date(before?.sent_at ?? 0).toDateString() != new Date(message.sent_at).toDateString();
            const goesOn = !isNewDay && before?.from == message.from && before.agent == message.agent;
            const parent = items[byId.get(message.in_reply_to ?? "") ?? -1];
            return (
              <Bubble
                key={message.id}
                message={message}
                parent={parent}
                date={isNewDay ? day(message.sent_at) : undefined}
                goesOn={goesOn}
                reply={reply}
              />
            );
          })}
        </div>
      </div>
      {last && (
        <div class="jump">
          <Tool icon="down" label={t("Go to the newest")} press={() => setLast(undefined)} />
        </div>
      )}
      <p class="unseen" aria-live="polite">
        {newest && `${nameOf(newest.from)}: ${gist(newest)}`}
      </p>
    </div>
  );
}

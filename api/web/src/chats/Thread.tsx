import { all, at } from "../api";
import { t } from "../i18n";
import { MESSAGES, useLoad } from "../live";
import { go } from "../route";
import type { Reply } from "../generated";
import { Header, Show, Tool } from "../ui";
import { Bubble } from "./Bubble";
import { Composer } from "./Composer";
import { useWriting } from "./writing";

const DEEPEST = 4;

export function Thread({ place, id, mayWrite }: { place: string; id: string; mayWrite: boolean }) {
  const thread = useLoad(() => all<Reply>(at`/threads/${id}`), [id], [...MESSAGES, "delivered"]);
  const writing = useWriting(id);
  const parent = thread.value?.find((each) => each.id == id);
  return (
    <aside class="pane thread" aria-label={t("Thread")} {...writing.dropping}>
      <Header title={t("Thread")} level={2}>
        <Tool icon="close" label={t("Close")} press={() => go("chats", place)} />
      </Header>
      <div class="scroll" tabIndex={0}>
        <Show of={thread}>
          {(items) =>
            items.map((each) => (
              <div
                key={each.id}
                class={each.id == id ? "chosen" : ""}
                style={{ paddingInlineStart: `${Math.min(DEEPEST, each.depth ?? 0) * 0.75}rem` }}
              >
                <Bubble message={each} />
              </div>
            ))
          }
        </Show>
      </div>
      {mayWrite && parent && <Composer place={place} root={parent} writing={writing} />}
    </aside>
  );
}

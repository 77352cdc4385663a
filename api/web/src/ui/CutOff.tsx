import type { ComponentChildren } from "preact";
import { gist } from "../chats/gist";
import { t, when } from "../i18n";
import type { Message } from "../generated";
import { Opener } from "./bits";
import { Row } from "./layout";
import { More } from "./loading";

interface Props {
  count: number;
  author: string;
  /** Without one, what is void anywhere. */
  room?: string;
  /** The means of accepting it, for one who may. */
  children: (close: () => void) => ComponentChildren;
}

/** What a removal or a revocation has made void, to be read before it is accepted. */
export const CutOff = ({ count, author, room, children }: Props) => (
  <Opener title={t("Cut off: {count}", { count })}>
    {(close) => (
      <>
        <p>{t("These messages and edits came after the removal or revocation, and do not count.")}</p>
        <More<Message>
          path="/void"
          query={{ peer: room }}
          only={(each) => each.from == author}
          events={["cut"]}
          empty=""
        >
          {(each) => (
            <Row key={each.id} title={<bdi>{gist({ ...each, void: false })}</bdi>} detail={when(each.sent_at)} />
          )}
        </More>
        {children(close)}
      </>
    )}
  </Opener>
);

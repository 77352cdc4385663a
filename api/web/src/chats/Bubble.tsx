import { Component } from "preact";
import { at } from "../api";
import { recordOf } from "../calls/record";
import { clock, t } from "../i18n";
import { isMe, isRoom, placeOf } from "../people";
import { href } from "../route";
import type { Message } from "../generated";
import { Erase, Icon, Json, Link, Name, Tool } from "../ui";
import { word } from "../words";
import { Attached } from "./Attached";
import { RequestCard, ResultCard } from "./cards";
import { gist, isChat } from "./gist";

const LINK = /((?:https?:\/\/|kith:\/\/(?:did:key:)?z6Mk)[^\s<>"]*[^\s<>".,;:!?)])/;

const Linked = ({ text }: { text: string }) => (
  <p dir="auto">
    {text.split(LINK).map((part, index) => {
      if (index % 2 == 0) return part;
      return part.startsWith("kith:") ? (
        <a href={href("feed", "read", part)}>{part}</a>
      ) : (
        <a href={part} target="_blank" rel="noopener noreferrer">
          {part}
        </a>
      );
    })}
  </p>
);

function Content({ message }: { message: Message }) {
  if (message.erased)
    return (
      <p class="quiet">
        <i>{gist(message)}</i>
      </p>
    );
  if (recordOf(message))
    return (
      <p class="row">
        <Icon name="call" />
        {gist(message)}
      </p>
    );
  if (isChat(message)) return message.body.text ? <Linked text={message.body.text} /> : null;
  if (!message.void && !isRoom(message.to) && ["tool.invoke", "task.request"].includes(message.type))
    return <RequestCard message={message} />;
  if (!message.void && ["tool.result", "task.result"].includes(message.type)) return <ResultCard message={message} />;
  return (
    <div class="stack tight">
      <code>{message.type}</code>
      <Json value={message.body} />
    </div>
  );
}

interface Props {
  message: Message;
  parent?: Message;
  /** If it is the first of its day. */
  date?: string;
  /** Whether the one before it has the same writer. */
  goesOn?: boolean;
  /** Not given within a thread. */
  reply?: (to: Message) => void;
}

export class Bubble extends Component<Props> {
  shouldComponentUpdate = (next: Props) =>
    Object.entries(next).some(([name, value]) => value !== this.props[name as keyof Props]);

  render({ message, parent, date, goesOn, reply }: Props) {
    const isOwn = isMe(message.from);
    const thread = ["chats", placeOf(message), "thread", message.id];
    const isNamed = !goesOn && (message.agent || (!isOwn && (isRoom(message.to) || !reply)));
    return (
      <div class={`message ${isOwn ? "own" : ""} ${goesOn ? "goes-on" : ""}`}>
        {date && <p class="date">{date}</p>}
        <div class="beside">
          <div class={`bubble ${message.agent ? "by-agent" : ""}`}>
            {isNamed && (
              <strong class="writer">
                <Name of={message.from} />
              </strong>
            )}
            {message.void && <span class="chip warn">{t("Cut off: does not count")}</span>}
            {message.agent && <span class="chip busy">{t("Agent {name}", { name: message.agent })}</span>}
            {message.to_agent && isChat(message) && (
              <span class="chip">{t("To {name}", { name: message.to_agent })}</span>
            )}
            {message.in_reply_to && reply && (
              <a class="quote" href={href(...thread)} dir="auto">
                {parent ? gist(parent) : t("Open the thread")}
              </a>
            )}
            <Content message={message} />
            {message.attachments.map((file) => (
              <Attached key={file.id} file={file} />
            ))}
            <p class="meta">
              <time dateTime={message.sent_at}>{clock(message.sent_at)}</time>
              {isOwn && !message.void && !isMe(message.to) && ` · ${word(message.state)}`}
            </p>
          </div>
          <div class="acts">
            {reply && !message.void && <Tool icon="reply" label={t("Reply")} press={() => reply(message)} />}
            {reply && <Link label={t("Open the thread")} icon="thread" to={thread} />}
            {isOwn && !message.erased && <Erase path={at`/messages/${message.id}`} />}
          </div>
        </div>
      </div>
    );
  }
}

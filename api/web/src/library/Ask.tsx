import { signal } from "@preact/signals";
import { at, get, post } from "../api";
import { t } from "../i18n";
import { useLoad } from "../live";
import { friends, isMe, named } from "../people";
import { href } from "../route";
import type { Answer, Note } from "../generated";
import { Body, Empty, Header, Name, Row, Section, Show } from "../ui/bits";
import { Form } from "../ui/Form";
import { type Option, word } from "../words";
import { Reading } from "./Reading";

// It is still there after reading one of its notes.
const last = signal<{ question: string; answer: Answer }>();
export const noteAt = (peer: string, path: string) =>
  isMe(peer) ? href("library", "note", path) : href("library", "theirs", path, peer);

function Answered({ answer, error, passages, peers }: Answer) {
  return (
    <>
      {answer && (
        <Section title={t("Answer")}>
          <p class="plain-text" dir="auto">
            {answer}
          </p>
        </Section>
      )}
      {error && <p class="error">{error}</p>}
      {!passages.length && <Empty>{t("Nothing was found.")}</Empty>}
      <ol class="list">
        {passages.map((hit, index) => (
          <Row
            lead={<span class="chip">{index + 1}</span>}
            title={
              <>
                <a href={noteAt(hit.peer, hit.path)}>
                  <bdi>{hit.title}</bdi>
                </a>{" "}
                · <Name of={hit.peer} />
              </>
            }
            detail={<bdi>{hit.snippet}</bdi>}
          />
        ))}
      </ol>
      {peers.map(
        ({ peer, state }) =>
          state != "answered" &&
          !isMe(peer) && (
            <p class="quiet">
              <Name of={peer} />: {word(state)}
            </p>
          ),
      )}
    </>
  );
}

export function Ask() {
  const options: Option[] = [["*", t("All contacts")], ...named(friends.value)];
  async function ask({ question, peer }: Record<string, string>) {
    last.value = { question, answer: await post("/ask", { question, peers: [peer] }) };
  }
  return (
    <>
      <Header title={t("Ask the mesh")} back={["library"]} level={2} />
      <Body>
        <Form
          inline
          keeps
          fields={[
            { name: "question", label: t("Question"), value: last.value?.question },
            { name: "peer", label: t("Whom to ask"), kind: "select", options },
          ]}
          submit={t("Ask")}
          run={ask}
        />
        {last.value ? (
          <Answered {...last.value.answer} />
        ) : (
          <Empty>{t("Each answers from the notes that they let you see. They learn your question.")}</Empty>
        )}
      </Body>
    </>
  );
}

export function TheirNote({ peer, path }: { peer: string; path: string }) {
  const note = useLoad(() => get<Note>(at`/notes/${path}`, { peer }), [peer, path]);
  return (
    <>
      <Header
        title={
          <>
            <Name of={peer} /> · <bdi>{path}</bdi>
          </>
        }
        back={["library", "ask"]}
        level={2}
      />
      <Body>
        <Show of={note}>{(value) => <Reading note={value} linkTo={(each) => noteAt(peer, each)} />}</Show>
      </Body>
    </>
  );
}

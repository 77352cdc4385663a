import { signal } from "@preact/signals";
import { at, post } from "../api";
import { t } from "../i18n";
import { friends, isMe, named } from "../people";
import { href } from "../route";
import type { Answer, Note } from "../generated";
import { Empty, Form, Get, Name, Paragraph, Row, Section, Subpage, TextLink } from "../ui";
import { type Option, word } from "../words";
import { Reading } from "./Reading";

// It is still there after reading one of its notes.
const last = signal<{ question: string; answer: Answer }>();
export const noteAt = (peer: string, path: string) =>
  isMe(peer) ? href("library", "note", path) : href("library", "theirs", path, peer);

const Answered = ({ answer, error, passages, peers }: Answer) => (
  <>
    {answer && (
      <Section title={t("Answer")}>
        <Paragraph kind="plain-text" text={answer} />
      </Section>
    )}
    {error && <p class="error">{error}</p>}
    {!passages.length && <Empty>{t("Nothing was found.")}</Empty>}
    <ol class="list">
      {passages.map((hit, index) => (
        <Row
          lead={<span class="chip">{index + 1}</span>}
          title={<TextLink href={noteAt(hit.peer, hit.path)} text={hit.title} />}
          from={hit.peer}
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

export function Ask() {
  const options: Option[] = [["*", t("All contacts")], ...named(friends.value)];
  async function ask({ question, peer }: Record<string, string>) {
    last.value = { question, answer: await post("/ask", { question, peers: [peer] }) };
  }
  return (
    <Subpage title={t("Ask the mesh")} back={["library"]}>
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
    </Subpage>
  );
}

export const TheirNote = ({ peer, path }: { peer: string; path: string }) => (
  <Subpage
    title={
      <>
        <Name of={peer} /> · <bdi>{path}</bdi>
      </>
    }
    back={["library", "ask"]}
  >
    <Get<Note> path={at`/notes/${path}`} query={{ peer }}>
      {(value) => <Reading note={value} linkTo={(each) => noteAt(peer, each)} />}
    </Get>
  </Subpage>
);

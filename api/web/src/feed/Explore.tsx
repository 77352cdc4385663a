import { useState } from "preact/hooks";
import { at, call } from "../api";
import { t } from "../i18n";
import { noteAt } from "../library/Ask";
import { go, href } from "../route";
import type { Document, ExploreResults, Profile, Trend } from "../generated";
import { Action, Empty, Get, More, Name, Row, SearchBox, Section, TextLink } from "../ui";
import { POSTING, Posts } from "./PostCard";
import { Author } from "./Reader";

const addressOf = ({ url, peer, path }: Document) => (url ? href("feed", "read", url) : noteAt(peer, path));

const Results = ({ words }: { words: string }) => (
  <Get<ExploreResults> path="/explore/search" query={{ q: words }} events={["card", "retracted", "void"]}>
    {({ documents, capabilities, unanswered }) => (
      <>
        {!documents.length && !capabilities.length && <Empty>{t("Nothing was found.")}</Empty>}
        <ul class="list">
          {documents.map((each) => (
            <Row
              title={<TextLink href={addressOf(each)} text={each.title || each.path} />}
              from={each.peer}
              detail={<bdi>{each.snippet}</bdi>}
            />
          ))}
          {capabilities.map((each) => (
            <Row title={<code>{each.name}</code>} from={each.peer} detail={<bdi>{each.description}</bdi>} />
          ))}
        </ul>
        {unanswered.map((peer) => (
          <p class="quiet">
            <Name of={peer} />: {t("No answer in time")}
          </p>
        ))}
      </>
    )}
  </Get>
);

export function Explore() {
  const [words, setWords] = useState("");
  const search = (typed: string) => (typed.startsWith("kith://") ? go("feed", "read", typed) : setWords(typed));
  return (
    <>
      <SearchBox label={t("Search your contacts, or paste a kith:// address")} value={words} search={search} />
      {words ? (
        <Results words={words} />
      ) : (
        <>
          <Section title={t("Authors")}>
            <More<Profile> path="/explore/authors" events={POSTING} empty={t("Nobody yet.")}>
              {(who) => <Author key={who.address} who={who} />}
            </More>
          </Section>
          <Section title={t("Trending topics")}>
            <More<Trend> path="/explore/topics" events={POSTING} empty={t("No posts yet.")}>
              {({ topic, posts, following }) => (
                <Row
                  key={topic}
                  title={<TextLink href={href("feed", "topic", topic)} text={`#${topic}`} />}
                  detail={t("Posts: {count}", { count: posts })}
                >
                  <Action
                    label={following ? t("Unfollow") : t("Follow")}
                    run={() => call(following ? "DELETE" : "PUT", at`/follows/topics/${topic}`)}
                  />
                </Row>
              )}
            </More>
          </Section>
          <h2>{t("Bazaar")}</h2>
          <Posts path="/explore/listings" empty={t("Nothing is offered or wanted yet.")} />
        </>
      )}
    </>
  );
}

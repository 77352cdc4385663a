import { useState } from "preact/hooks";
import { at, call, get } from "../api";
import { t } from "../i18n";
import { noteAt } from "../library/Ask";
import { useLoad } from "../live";
import { go, href } from "../route";
import type { ExploreResults, Profile, Trend } from "../generated";
import { Action } from "../ui/actions";
import { Empty, Name, Row, SearchBox, Section, Show } from "../ui/bits";
import { More } from "../ui/More";
import { POSTING, Posts } from "./PostCard";
import { Author } from "./Reader";

function Results({ words }: { words: string }) {
  const found = useLoad(
    () => get<ExploreResults>("/explore/search", { q: words }),
    [words],
    ["card", "retracted", "void"],
  );
  return (
    <Show of={found}>
      {({ documents, capabilities, unanswered }) => (
        <>
          {!documents.length && !capabilities.length && <Empty>{t("Nothing was found.")}</Empty>}
          <ul class="list">
            {documents.map((each) => (
              <Row
                title={
                  <>
                    <a href={each.url ? href("feed", "read", each.url) : noteAt(each.peer, each.path)}>
                      <bdi>{each.title || each.path}</bdi>
                    </a>{" "}
                    · <Name of={each.peer} />
                  </>
                }
                detail={<bdi>{each.snippet}</bdi>}
              />
            ))}
            {capabilities.map((each) => (
              <Row
                title={
                  <>
                    <code>{each.name}</code> · <Name of={each.peer} />
                  </>
                }
                detail={<bdi>{each.description}</bdi>}
              />
            ))}
          </ul>
          {unanswered.map((peer) => (
            <p class="quiet">
              <Name of={peer} />: {t("No answer in time")}
            </p>
          ))}
        </>
      )}
    </Show>
  );
}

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
                  title={
                    <a href={href("feed", "topic", topic)}>
                      <bdi>#{topic}</bdi>
                    </a>
                  }
                  detail={t("Posts: {count}", { count: posts })}
                >
                  <Action run={() => call(following ? "DELETE" : "PUT", at`/follows/topics/${topic}`)}>
                    {following ? t("Unfollow") : t("Follow")}
                  </Action>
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

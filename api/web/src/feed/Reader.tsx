// Whatever a kith:// address names: an author, or one of their posts.
import { at, del, post } from "../api";
import { t, when } from "../i18n";
import { isMe } from "../people";
import { go, href } from "../route";
import type { Comment, Opened, Profile, Published } from "../generated";
import { Action, Avatar, Chip, Empty, Form, Get, Link, More, Name, Paragraph, Row, Secret, Section } from "../ui";
import { POSTING, PostCard, Posts } from "./PostCard";

export function Author({ who }: { who: Profile }) {
  const toggle = () =>
    who.following ? del(at`/follows/authors/${who.address}`) : post("/follows/authors", { author: who.address });
  return (
    <Row
      lead={<Avatar of={who.address} claimed={who.name} />}
      title={
        <a class="by" href={href("feed", "read", who.url)}>
          <Name of={who.address} claimed={who.name} />
        </a>
      }
      detail={<bdi>{who.about || t("Posts: {count}", { count: who.posts })}</bdi>}
    >
      {!isMe(who.address) && (
        <Action
          label={who.following ? t("Unfollow") : t("Follow")}
          kind={who.following ? undefined : "primary"}
          run={toggle}
        />
      )}
    </Row>
  );
}

function Whole({ found }: { found: Published }) {
  const [path, isOwn] = [at`/posts/${found.id}`, isMe(found.author)];
  return (
    <>
      <PostCard post={found} whole />
      {!found.fetched && <Empty>{t("The rest comes when its author is online.")}</Empty>}
      <Secret label={t("Address")} text={found.url} />
      {isOwn && (
        <div class="tools">
          <Link label={t("Edit")} to={["feed", "write", found.id]} />
          <Action
            label={t("Retract")}
            kind="danger"
            sure={t("Retract this post for everyone?")}
            run={async () => (go("feed"), await del(path))}
          />
        </div>
      )}
      <Section title={t("Comments")}>
        <More<Comment> path={`${path}/comments`} events={POSTING} empty={t("No comments yet.")}>
          {(each) => (
            <Row
              key={each.id}
              title={
                <>
                  <strong>
                    <Name of={each.author} claimed={each.name} />
                  </strong>{" "}
                  <time class="quiet">{when(each.sent_at)}</time>
                  <Paragraph kind="plain-text" text={each.text} />
                </>
              }
            >
              {each.state == "pending" && <Chip state="pending" />}
              {(isOwn || isMe(each.author)) && (
                <Action icon="erase" label={t("Remove")} run={() => del(at`/comments/${each.id}`)} />
              )}
            </Row>
          )}
        </More>
        <Form
          inline
          fields={[{ name: "text", label: t("Your comment") }]}
          submit={t("Send")}
          run={(given) => post(`${path}/comments`, given)}
        />
      </Section>
    </>
  );
}

export const Reader = ({ url }: { url: string }) => (
  <Get<Opened> path="/pages" query={{ url }} events={POSTING}>
    {({ author, post }) =>
      post ? (
        <Whole found={post} />
      ) : (
        <>
          <ul class="card">
            <Author who={author} />
          </ul>
          <Posts path="/posts" query={{ author: author.address }} empty={t("No posts yet.")} />
        </>
      )
    }
  </Get>
);

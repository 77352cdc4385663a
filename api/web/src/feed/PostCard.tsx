import { type Query, at, call } from "../api";
import { t, when } from "../i18n";
import { href } from "../route";
import type { Published } from "../generated";
import { Action, Avatar, Chip, Link, More, Name, Paragraph, Prose } from "../ui";

export const POSTING = ["card", "post", "comment", "recount", "retracted", "profile", "followed", "unfollowed", "void"];

export function PostCard({ post, whole }: { post: Published; whole?: boolean }) {
  const reading = ["feed", "read", post.url];
  return (
    <article class="card stack post">
      <div class="row">
        <Avatar of={post.author} claimed={post.name} />
        <div class="grow">
          <a class="by" href={href("feed", "read", `kith://${post.author}/`)}>
            <Name of={post.author} claimed={post.name} />
          </a>
          <div class="quiet">
            <time>{when(post.published_at)}</time>
            {post.edited_at && ` · ${t("Edited")}`}
          </div>
        </div>
        {(post.kind == "offer" || post.kind == "want") && <Chip state={post.kind} />}
        <Chip state={post.audience} />
      </div>
      {post.title && <h2 dir="auto">{whole ? post.title : <a href={href(...reading)}>{post.title}</a>}</h2>}
      {post.price && <strong dir="auto">{post.price}</strong>}
      {post.html && (whole || post.kind != "page") ? <Prose html={post.html} /> : <Paragraph text={post.summary} />}
      <div class="tools">
        <Action
          icon="star"
          label={`${t("Star")} ${post.stars}`}
          pressed={post.starred}
          run={() => call(post.starred ? "DELETE" : "PUT", at`/posts/${post.id}/star`)}
        >
          {post.stars}
        </Action>
        {!whole && <Link label={t("Comments: {count}", { count: post.comments })} kind="plain" to={reading} />}
        {post.topics.map((topic) => (
          <a class="chip" href={href("feed", "topic", topic)}>
            <bdi>#{topic}</bdi>
          </a>
        ))}
      </div>
    </article>
  );
}

export const Posts = (props: { path: string; query?: Query; empty: string }) => (
  <More<Published> {...props} events={POSTING}>
    {(post) => (
      <li class="apart" key={post.id}>
        <PostCard post={post} />
      </li>
    )}
  </More>
);

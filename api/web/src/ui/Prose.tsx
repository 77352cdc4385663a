import { useLayoutEffect, useRef } from "preact/hooks";
import { post } from "../api";
import type { PostPreview } from "../generated";
import { useLoad } from "../live";
import { href } from "../route";
import { Show } from "./loading";

type Lead = (address: string) => string;

/** The one place where HTML is put into the page. It must be the node's, which has sanitised it. */
export function Prose({ html, lead }: { html: string; lead?: Lead }) {
  const box = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    for (const link of box.current!.querySelectorAll<HTMLAnchorElement>("a[href]")) {
      const given = link.getAttribute("href")!;
      const address = given.startsWith("kith:") ? href("feed", "read", given) : (lead?.(given) ?? given);
      Object.assign(link, {
        href: address,
        target: address.startsWith("#/") ? "" : "_blank",
        rel: "noopener noreferrer",
      });
    }
  }, [html]);
  return <div ref={box} class="prose" dir="auto" dangerouslySetInnerHTML={{ __html: html }} />;
}

/** What was shown stays while newer text is rendered. */
export function Markdown({ text, lead }: { text: string; lead?: Lead }) {
  const made = useLoad(() => post<PostPreview>("/preview", { text }), [text]);
  const last = useRef(made.value);
  last.current = made.value ?? last.current;
  return <Show of={{ ...made, value: last.current }}>{({ html }) => <Prose html={html} lead={lead} />}</Show>;
}

import { t } from "../i18n";
import type { Note } from "../generated";
import { Markdown, Paragraph, TextLink } from "../ui";

// More than the node renders at once.
const LONGEST = 150_000;

// The node's renderer keeps only web addresses, so a link to a note passes through it as one of these.
const STAND_IN = "https://note.invalid/";

/** Of the notes that the node found it to link to. */
function linked(note: Note, target: string) {
  const name = `/${target.split("#")[0].trim().replace(/\.md$/i, "")}.md`.toLowerCase();
  const found = note.links.filter((path) => `/${path.toLowerCase()}`.endsWith(name));
  return found.length == 1 ? note.links.indexOf(found[0]) : -1;
}

const forReading = (text: string, note?: Note) =>
  text
    .replace(/^(---|\+\+\+)\r?\n[^]*?\n\1\r?\n/, "")
    .replace(/(?<!`)(`{1,8})(?!`)[^]*?\1|!?\[\[([^\][\n|]+)(?:\|([^\][\n]*))?\]\]/g, (all, ticks, target, label) => {
      if (ticks) return all;
      const index = note ? linked(note, target) : -1;
      return index < 0 ? label || target : `[${label || target}](${STAND_IN}${index})`;
    });

export function Reading({
  note,
  text = note.text,
  linkTo,
}: {
  note: Note;
  text?: string;
  linkTo?: (path: string) => string;
}) {
  const isMarkdown = /\.(md|markdown)$/i.test(note.path) && text.length < LONGEST;
  const lead = (address: string) => {
    const path = address.startsWith(STAND_IN) && note.links[+address.slice(STAND_IN.length)];
    return path && linkTo ? linkTo(path) : address;
  };
  const lists: [string, string[]][] = [
    [t("Links"), note.links],
    [t("Backlinks"), note.backlinks],
  ];
  return (
    <div class="stack">
      {isMarkdown ? (
        <Markdown text={forReading(text, linkTo && note)} lead={lead} />
      ) : (
        <Paragraph kind="plain-text" text={text} />
      )}
      {note.tags.length > 0 && (
        <p class="tools">
          {note.tags.map((tag) => (
            <bdi class="chip">#{tag}</bdi>
          ))}
        </p>
      )}
      {lists.map(
        ([title, paths]) =>
          paths.length > 0 && (
            <div>
              <h3>{title}</h3>
              <ul>
                {paths.map((path) => (
                  <li>{linkTo ? <TextLink href={linkTo(path)} text={path} /> : <bdi>{path}</bdi>}</li>
                ))}
              </ul>
            </div>
          ),
      )}
    </div>
  );
}

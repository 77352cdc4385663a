// How a screen is laid out.
import type { ComponentChildren } from "preact";
import { t } from "../i18n";
import { href } from "../route";
import { type Children, Empty, Name } from "./bits";
import { Icon } from "./Icon";

/** A list, and beside it the `pane` that was chosen from it. A phone shows one of the two. */
export const Split = ({ pane, empty, children }: Children & { pane: ComponentChildren; empty: string }) => (
  <div class={`split ${pane ? "opened" : ""}`}>
    <div class="side">{children}</div>
    <div class="pane">{pane || <Empty>{empty}</Empty>}</div>
  </div>
);

/** A link in such a list. */
export const Entry = ({ to, current, children }: Children & { to: string[]; current?: boolean }) => (
  <a class="entry" href={href(...to)} aria-current={current ? "page" : undefined}>
    {children}
  </a>
);

interface HeaderProps extends Children {
  title: ComponentChildren;
  /** On a phone, this leads to the list that it is beside on a wide screen. */
  back?: string[];
  level?: 1 | 2;
}

export const Header = ({ title, back, level = back ? 2 : 1, children }: HeaderProps) => {
  const Heading = level == 1 ? "h1" : "h2";
  return (
    <header class="bar">
      {back && (
        <a class="button plain back" href={href(...back)} aria-label={t("Back")}>
          <Icon name="back" />
        </a>
      )}
      <Heading>{title}</Heading>
      {children}
    </header>
  );
};

/** `tabs` has their labels, by the part of the route that follows `base`. */
export const Tabs = (props: { label: string; base: string[]; tabs: Record<string, string>; current: string }) => (
  <nav class="tabs" aria-label={props.label}>
    {Object.entries(props.tabs).map(([name, label]) => (
      <a href={href(...props.base, name)} aria-current={name == props.current ? "page" : undefined}>
        {label}
      </a>
    ))}
  </nav>
);

/** It scrolls, so the keyboard can reach it. */
export const Body = ({ children, wide }: Children & { wide?: boolean }) => (
  <div class="scroll" tabIndex={0}>
    <div class={wide ? "page wide stack" : "page stack"}>{children}</div>
  </div>
);

/** A pane that is only a heading and a body. */
export const Subpage = ({ title, back, children }: Children & { title: ComponentChildren; back: string[] }) => (
  <>
    <Header title={title} back={back} />
    <Body>{children}</Body>
  </>
);

export const Section = ({ title, children }: Children & { title: string }) => (
  <section class="card stack">
    <h2>{title}</h2>
    {children}
  </section>
);

interface RowProps extends Children {
  title: ComponentChildren;
  /** What follows the title on its line, such as a state. */
  beside?: ComponentChildren;
  /** The peer that it comes from. */
  from?: string;
  detail?: ComponentChildren;
  lead?: ComponentChildren;
}

export const Row = ({ title, beside, from, detail, lead, children }: RowProps) => (
  <li class="row">
    {lead}
    <div class="grow">
      <div>
        {title} {beside} {from && "· "}
        {from && <Name of={from} />}
      </div>
      {detail && <div class="quiet">{detail}</div>}
    </div>
    <div class="tools">{children}</div>
  </li>
);

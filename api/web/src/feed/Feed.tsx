import { t } from "../i18n";
import { route } from "../route";
import { Body, Header, Link, Tabs } from "../ui";
import { Explore } from "./Explore";
import { Posts } from "./PostCard";
import { Reader } from "./Reader";
import { Writer } from "./Writer";

export function Feed() {
  const [, view = "", subject] = route.value;
  const tabs = { "": t("Feed"), explore: t("Explore"), mine: t("Your posts") };
  const bodies: Record<string, () => preact.ComponentChildren> = {
    "": () => <Posts path="/feed" empty={t("Nothing here yet. Write a post, or find someone to follow in Explore.")} />,
    explore: () => <Explore />,
    mine: () => <Posts path="/posts" query={{ author: "self" }} empty={t("No posts yet.")} />,
    topic: () => (
      <>
        <h2>
          <bdi>#{subject}</bdi>
        </h2>
        <Posts path="/posts" query={{ topic: subject }} empty={t("No posts yet.")} />
      </>
    ),
    read: () => <Reader key={subject} url={subject} />,
    write: () => <Writer key={subject} id={subject} />,
  };
  return (
    <div class="pane">
      <Header title={t("Feed")}>
        <Link label={t("Write")} kind="primary" to={["feed", "write"]} />
      </Header>
      <Tabs label={t("Feed")} base={["feed"]} tabs={tabs} current={view} />
      <Body wide={view == "write"}>{(Object.hasOwn(bodies, view) ? bodies[view] : bodies[""])()}</Body>
    </div>
  );
}

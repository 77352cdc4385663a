import { useEffect, useErrorBoundary, useState } from "preact/hooks";
import { post, put, reachable, session } from "./api";
import { following } from "./calls/call";
import { CallBar } from "./calls/CallBar";
import { Home } from "./home/Home";
import { Notices } from "./home/Notices";
import { followSeat, isMember, seat } from "./home/seat";
import { isPhone } from "./kept";
import { sending } from "./outbox";
import { keepApp, keepRecent } from "./phone";
import { SignIn } from "./SignIn";
import { Chats } from "./chats/Chats";
import { Feed } from "./feed/Feed";
import { FirstRun } from "./FirstRun";
import { Graph } from "./graph/Graph";
import { t } from "./i18n";
import { Jobs } from "./jobs/Jobs";
import { Library } from "./library/Library";
import { listen, together } from "./live";
import { notifying } from "./notifying";
import { Oversight } from "./oversight/Oversight";
import { approvals, follow, me, requests, status, unread } from "./people";
import { href, route } from "./route";
import { Settings } from "./settings/Settings";
import { Action, Badge, Empty, Failure, Icon, Spinner, Toasts } from "./ui";

const screens = () => all().filter(([name]) => !isMember.value || name == "home" || name == "settings");
const all = () =>
  [
    ["chats", t("Chats"), Chats, unread.value + requests.value.length],
    ["graph", t("Graph"), Graph, 0],
    ["library", t("Library"), Library, 0],
    ["feed", t("Feed"), Feed, 0],
    ["jobs", t("Jobs"), Jobs, 0],
    ["home", t("Home"), Home, 0],
    ["approvals", t("Approvals"), Oversight, approvals.value.length],
    ["settings", t("Settings"), Settings, 0],
  ] as const;

const away = () =>
  isPhone
    ? t("Your node is out of reach. What you write is sent when it is back.")
    : t("Your node does not answer. Start it with kith up, and this page carries on.");
const Waiting = () => <main class="alone">{reachable.value ? <Spinner /> : <Empty>{away()}</Empty>}</main>;

/** While its component is shown. */
const useRunning = (start: () => (() => void)[]) => useEffect(() => together(...start()), []);

function Shell() {
  useRunning(() => [sending(isMember.value ? seat.value!.id : me.value!.address)]);
  const [name, , Screen] = screens().find(([each]) => each == route.value[0]) ?? screens()[0];
  const [error, reset] = useErrorBoundary(console.error);
  useEffect(() => void (error && reset()), [route.value]);
  const skip = () => document.querySelector("main")?.focus();
  return (
    <div class="shell">
      <nav class="rail" aria-label={t("Main")}>
        <button class="skip" onClick={skip}>
          {t("Skip to the content")}
        </button>
        {screens().map(([each, label, , count]) => (
          <a href={href(each)} aria-current={each == name ? "page" : undefined}>
            <Icon name={each} />
            <span>{label}</span>
            <Badge count={count} />
          </a>
        ))}
      </nav>
      <main tabIndex={-1}>
        <div role="status">
          {!reachable.value ? (
            <p class="banner">{away()}</p>
          ) : (
            status.value?.paused && (
              <p class="banner">
                {t("You are working offline. What you write is sent when you come back.")}
                <Action label={t("Go online")} run={() => post("/sync/resume")} />
              </p>
            )
          )}
          <Notices />
          {!isMember.value && <CallBar />}
        </div>
        {error ? <Failure error={error} retry={reset} /> : <Screen />}
      </main>
    </div>
  );
}

function AsOwner() {
  const [isNew, setNew] = useState(false);
  useRunning(() => [listen(true), follow(), notifying(), following(), ...(isPhone ? [keepRecent()] : [])]);
  const isFirstRun = !isPhone && me.value && !me.value.name;
  useEffect(() => void (isFirstRun && setNew(true)), [isFirstRun]);
  if (!me.value || !status.value) return <Waiting />;
  return isNew || isFirstRun ? <FirstRun done={() => setNew(false)} /> : <Shell />;
}

function AsMember() {
  useRunning(() => [listen(false)]);
  return <Shell />;
}

function SignedIn() {
  const [isFollowed, setFollowed] = useState(false);
  useRunning(() => (setFollowed(true), [followSeat()]));
  // Neither can be done while the node is away, and both were done before.
  useEffect(() => void (isPhone && Promise.allSettled([keepApp(), put("/session")])), []);
  return !isFollowed || !seat.value ? <Waiting /> : isMember.value ? <AsMember /> : <AsOwner />;
}

export const App = () => (
  <>
    {session.value ? <SignedIn key={session.value} /> : <SignIn />}
    <Toasts />
  </>
);

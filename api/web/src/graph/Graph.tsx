import { useMemo, useRef } from "preact/hooks";
import { get } from "../api";
import { offeredAgents, ownAgents } from "../chats/Addressee";
import { gist } from "../chats/gist";
import { t } from "../i18n";
import { MESSAGES, useLoad } from "../live";
import { friends, isOnline, isMe, isRoom, me, nameOf, rooms } from "../people";
import { href } from "../route";
import type { Message, Page, Task } from "../generated";
import { Empty, Header, Show, hueOf, initialOf } from "../ui";
import { type Edge, type Vertex, connect, layOut, threadOf, touches } from "./model";

const RECENT = 200;
const MARGIN = 55;
const labelOf = (vertex: Vertex) => vertex.agent ?? nameOf(vertex.place);
const clipped = (text: string) => ([...text].length > 18 ? `${[...text].slice(0, 17).join("")}…` : text);

async function load() {
  const [messages, tasks, own, offered] = await Promise.all([
    get<Page<Message>>("/messages", { limit: RECENT }),
    get<Page<Task>>("/tasks", { open: true, limit: RECENT }),
    ownAgents(),
    offeredAgents(),
  ]);
  return { messages: messages.items, tasks: tasks.items, agents: [...own, ...offered] };
}

function Line({ edge }: { edge: Edge }) {
  const { source, target, kind, last } = edge;
  const [from, to] = last && last.from != source.place ? [target, source] : [source, target];
  const shape = { d: `M${from.x} ${from.y}L${to.x} ${to.y}` };
  const where = threadOf(edge);
  if (!where || !last) return <path class={`edge ${kind}`} {...shape} />;
  const label = `${labelOf(source)} – ${labelOf(target)}: ${last.type ? gist(last) : t("Task")}`;
  return (
    <a href={href(...where)}>
      <title>{label}</title>
      <path class="target" {...shape} />
      <path
        class={`edge thread ${edge.tasks ? "tasks" : ""}`}
        stroke-width={Math.min(7, 1.5 + Math.log2(1 + edge.count))}
        {...shape}
      />
      <path key={last.id} class="pulse" pathLength={100} {...shape} />
      {edge.tasks > 0 && (
        <g class="count" transform={`translate(${(from.x! + to.x!) / 2} ${(from.y! + to.y!) / 2})`}>
          <circle r="11" />
          <text>{edge.tasks}</text>
        </g>
      )}
    </a>
  );
}

function Dot({ vertex, edges }: { vertex: Vertex; edges: Edge[] }) {
  const { place, agent } = vertex;
  const own = edges.filter((edge) => touches(edge, vertex));
  const thread = agent && own.map(threadOf).find(Boolean);
  const label = agent ? `${t("Agent {name}", { name: agent })}, ${nameOf(place)}` : nameOf(place);
  return (
    <a href={href(...(thread || ["chats", place]))}>
      <title>{label}</title>
      <g
        class={`vertex ${agent ? "agent" : ""} ${isOnline(place) || isMe(place) ? "online" : ""}`}
        style={{ "--hue": hueOf(place), transform: `translate(${vertex.x}px, ${vertex.y}px)` }}
      >
        {agent ? (
          <rect x="-12" y="-12" width="24" height="24" rx="5" transform="rotate(45)" />
        ) : isRoom(place) ? (
          <rect x="-22" y="-22" width="44" height="44" rx="12" />
        ) : (
          <circle r="24" />
        )}
        {!agent && <text class="initial">{initialOf(place)}</text>}
        <text class="label" y={agent ? 30 : 40}>
          {clipped(labelOf(vertex))}
        </text>
      </g>
    </a>
  );
}

function Picture({ facts }: { facts: Awaited<ReturnType<typeof load>> }) {
  const before = useRef(new Map<string, Vertex>());
  const { vertices, edges } = useMemo(() => {
    const known = {
      me: me.value!.address,
      friends: friends.value.map((each) => each.address),
      rooms: rooms.value.filter((room) => room.state == "joined"),
    };
    const made = connect({ ...facts, ...known });
    layOut(made.vertices, made.edges, before.current, innerWidth / innerHeight);
    before.current = new Map(made.vertices.map((each) => [each.id, each]));
    return made;
  }, [facts, friends.value, rooms.value]);
  if (vertices.length < 2) return <Empty>{t("Your contacts, rooms and agents will appear here.")}</Empty>;
  const [xs, ys] = [vertices.map((each) => each.x!), vertices.map((each) => each.y!)];
  const span = (values: number[], least: number) => {
    const [low, high] = [Math.min(...values) - MARGIN, Math.max(...values) + MARGIN];
    const length = Math.max(least, high - low);
    return [(low + high - length) / 2, length];
  };
  const [[left, width], [top, height]] = [span(xs, 380), span(ys, 480)];
  return (
    <svg class="graph" viewBox={`${left} ${top} ${width} ${height}`} role="group" aria-label={t("Graph")}>
      {edges
        .toSorted((a, b) => a.tasks - b.tasks || a.count - b.count)
        .map((edge) => (
          <Line key={edge.id} edge={edge} />
        ))}
      {vertices.map((vertex) => (
        <Dot key={vertex.id} vertex={vertex} edges={edges} />
      ))}
    </svg>
  );
}

export function Graph() {
  const facts = useLoad(load, [], [...MESSAGES, "progress", "presence"]);
  const keys = [
    ["thread", t("Messages")],
    ["thread tasks", t("Open tasks")],
    ["member", t("Members")],
    ["owner", t("Agents")],
  ];
  return (
    <div class="pane">
      <Header title={t("Graph")} />
      <Show of={facts}>{(value) => <Picture facts={value} />}</Show>
      <ul class="legend">
        {keys.map(([kind, label]) => (
          <li>
            <svg viewBox="0 0 28 8" aria-hidden="true">
              <path class={`edge ${kind}`} d="M2 4h24" stroke-width="3" />
            </svg>
            {label}
          </li>
        ))}
      </ul>
    </div>
  );
}

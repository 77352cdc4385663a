// Who is on the graph and what joins them, laid out by forces.
import {
  type SimulationNodeDatum,
  forceCollide,
  forceLink,
  forceManyBody,
  forceSimulation,
  forceX,
  forceY,
} from "d3-force";
import { isRoom, placeOf } from "../people";
import type { Message, Room, Task } from "../generated";

// With more, neither the layout nor the eye keeps up.
const MOST_PEOPLE = 60;
const ORBIT = 90;
const SEATS = 16;

export interface Vertex extends SimulationNodeDatum {
  id: string;
  /** A person or a room. */
  place: string;
  agent?: string;
}

export interface Edge {
  id: string;
  source: Vertex;
  target: Vertex;
  kind: "owner" | "member" | "thread";
  count: number;
  /** The tasks that are open along it. */
  tasks: number;
  last?: Message;
}

interface Facts {
  me: string;
  friends: string[];
  rooms: Room[];
  agents: { peer: string; name: string }[];
  /** Newest first. */
  messages: Message[];
  tasks: Task[];
}

export function connect(facts: Facts) {
  const [vertices, edges] = [new Map<string, Vertex>(), new Map<string, Edge>()];
  function join(source: Vertex, target: Vertex, kind: Edge["kind"]) {
    const id = `${kind} ${[source.id, target.id].sort()}`;
    if (!edges.has(id) && source != target) edges.set(id, { id, source, target, kind, count: 0, tasks: 0 });
    return edges.get(id);
  }
  function vertex(place: string, agent?: string | null): Vertex {
    const id = agent && !isRoom(place) ? `${place}/${agent}` : place;
    if (!vertices.has(id)) {
      vertices.set(id, { id, place, agent: id == place ? undefined : agent! });
      if (id != place) join(vertex(place), vertices.get(id)!, "owner");
    }
    return vertices.get(id)!;
  }
  const fits = (place: string) => vertices.has(place) || vertices.size < MOST_PEOPLE;
  vertex(facts.me);
  const byId = new Map(facts.messages.map((each) => [each.id, each]));
  for (const message of facts.messages) {
    // A result comes from whatever the request went to.
    const asked = message.type.endsWith(".result") ? byId.get(message.in_reply_to ?? "") : undefined;
    const edge = join(
      vertex(message.from, message.agent ?? asked?.to_agent),
      vertex(message.to, message.to_agent ?? asked?.agent),
      "thread",
    );
    if (edge) [edge.count, edge.last] = [edge.count + 1, edge.last ?? message];
  }
  for (const task of facts.tasks) {
    const edge = join(vertex(task.from, task.agent), vertex(task.to, task.to_agent), "thread");
    if (edge) [edge.tasks, edge.last] = [edge.tasks + 1, edge.last ?? (task as unknown as Message)];
  }
  for (const room of facts.rooms) {
    for (const member of room.members)
      if (fits(room.id) && fits(member)) join(vertex(member), vertex(room.id), "member");
  }
  facts.friends.forEach((each) => fits(each) && vertex(each));
  facts.agents.forEach(({ peer, name }) => vertices.has(peer) && vertices.size < 2 * MOST_PEOPLE && vertex(peer, name));
  return { vertices: [...vertices.values()], edges: [...edges.values()] };
}

export const touches = (edge: Edge, vertex: Vertex) => edge.source == vertex || edge.target == vertex;
export const threadOf = (edge: Edge) => edge.last && ["chats", placeOf(edge.last), "thread", edge.last.id];

function distance(point: Vertex, { source, target }: Pick<Edge, "source" | "target">) {
  const [dx, dy, px, py] = [target.x! - source.x!, target.y! - source.y!, point.x! - source.x!, point.y! - source.y!];
  const along = Math.max(0, Math.min(1, (px * dx + py * dy) / (dx * dx + dy * dy || 1)));
  return Math.hypot(px - along * dx, py - along * dy);
}

/** Beside its owner, where it and its lines are most clear of all else. */
function seat(agent: Vertex, owner: Vertex, vertices: Vertex[], edges: Edge[]) {
  const own = edges.filter((edge) => touches(edge, agent));
  const pairs = [
    ...edges.filter((edge) => !touches(edge, agent)).map((edge) => [agent, edge] as const),
    ...own.flatMap((edge) => vertices.filter((each) => !touches(edge, each)).map((each) => [each, edge] as const)),
  ];
  const seats = Array.from({ length: SEATS }, (_, index) => {
    const angle = (2 * Math.PI * index) / SEATS;
    const at = { x: owner.x! + ORBIT * Math.cos(angle), y: owner.y! + ORBIT * Math.sin(angle) };
    Object.assign(agent, at);
    // Beneath its owner is their name.
    const cover = Math.sin(angle) > 0.8 ? 1 / 50 ** 2 : 0;
    return { at, crowding: pairs.reduce((sum, pair) => sum + 1 / (1 + distance(...pair) ** 2), cover) };
  });
  Object.assign(agent, seats.reduce((best, each) => (each.crowding < best.crowding ? each : best)).at);
}

/** Each starts from where it was, so the picture moves no more than it must. */
export function layOut(vertices: Vertex[], edges: Edge[], before: Map<string, Vertex>, aspect: number) {
  const places = vertices.filter((each) => !each.agent);
  for (const each of places) Object.assign(each, { x: before.get(each.id)?.x, y: before.get(each.id)?.y });
  const links = edges
    .map(({ source, target }) => ({ source: source.place, target: target.place }))
    .filter((link) => link.source != link.target);
  forceSimulation(places)
    .alpha(places.some((each) => !before.has(each.id)) ? 1 : 0)
    .force(
      "link",
      forceLink<Vertex, (typeof links)[0]>(links)
        .id((each) => each.id)
        .distance(200)
        .strength(0.05),
    )
    .force("apart", forceManyBody().strength(-1500))
    .force("room", forceCollide(ORBIT))
    .force("x", forceX().strength(0.08 / aspect))
    .force("y", forceY().strength(0.08 * aspect))
    .stop()
    .tick(300);
  const agents = vertices.filter((each) => each.agent).sort((a, b) => a.id.localeCompare(b.id));
  const ownerOf = (agent: Vertex) => places.find((each) => each.id == agent.place)!;
  for (const agent of agents) Object.assign(agent, { x: ownerOf(agent).x, y: ownerOf(agent).y });
  // Twice, since each seat depends on the others.
  for (const agent of [...agents, ...agents]) seat(agent, ownerOf(agent), vertices, edges);
}

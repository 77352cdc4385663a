// What the app reads of the API's values. The OpenAPI document has the rest.
export type Maybe = string | null;
export type Level = "private" | "friends" | "public";

export interface Me {
  address: string;
  card: string;
  name: Maybe;
}
export interface Contact {
  address: string;
  alias: Maybe;
  name: Maybe;
  trust: string;
  invite: Maybe;
  introduced_by: Maybe;
  state: string;
}
export interface Room {
  id: string;
  name: string;
  state: string;
  members: string[];
  admins: string[];
  creator: Maybe;
  invited_by: Maybe;
  void: Record<string, number>;
}
export interface Member {
  address: string;
  alias: Maybe;
  name: Maybe;
  role: string;
}
export interface Attachment {
  id: string;
  name: string;
  size: number;
  type: string;
}
export interface Message {
  id: string;
  from: string;
  to: string;
  type: string;
  body: any;
  in_reply_to: Maybe;
  sent_at: string;
  state: string;
  erased: boolean;
  void?: boolean;
  attachments: Attachment[];
  agent: Maybe;
  to_agent: Maybe;
  depth?: number;
}
export interface Conversation {
  peer: string;
  unread: number;
  last: Message;
}
export interface Request {
  address: string;
  contact: Contact;
  messages: Message[];
}
export interface Peer {
  address: string;
  connected: boolean;
  synced: boolean;
  to_send: number;
  to_receive: number;
  paths: string[];
  error: Maybe;
}
export interface Status {
  paused: boolean;
  peers: Peer[];
  endpoints: string[];
  has_vault: boolean;
  standing_by: string[];
}
export interface Task {
  id: string;
  from: string;
  to: string;
  agent: Maybe;
  to_agent: Maybe;
  tool: Maybe;
  title: string;
  state: string;
  progress: Maybe;
  fraction: number | null;
  question: unknown;
  subtasks: string[];
}
export interface Approval {
  id: string;
  kind: string;
  state: string;
  reason: string;
  peer: Maybe;
  agent: Maybe;
  heard_from: string[];
  detail: any;
  asked_at: string;
  decided_at: Maybe;
  overruled: Maybe;
  error: Maybe;
}
export interface Agent {
  name: string;
  kind: string;
  state: string;
  sensitivity: Level;
  peers: string[];
  chat: string[];
  description: string;
  instructions: string;
  error: Maybe;
}
export interface Invitation {
  link: string;
  expires_at: string;
}
export interface Listed {
  path: string;
  kind: string;
  sensitivity: Level;
  mark: Level | null;
  shared_with: string[];
  problem: Maybe;
}
export interface Moved extends Listed {
  opened: number;
  opened_to: string[];
}
export interface VaultStatus {
  path: string;
  state: "ready" | "paused";
  held: boolean;
  allow_published: boolean;
  published: string[];
  missing: string[];
}
export interface Note extends Listed {
  title: string;
  text: string;
  tags: string[];
  links: string[];
  backlinks: string[];
  version: Maybe;
}
export interface Hit {
  peer: string;
  path: string;
  title: string;
  snippet: string;
}
export interface Post {
  id: string;
  url: string;
  author: string;
  name: Maybe;
  audience: string;
  kind: string;
  title: Maybe;
  summary: string;
  topics: string[];
  price: Maybe;
  revision: string;
  published_at: string;
  edited_at: Maybe;
  fetched: boolean;
  comments: number;
  stars: number;
  starred: boolean;
  text?: Maybe;
  html?: Maybe;
}
export interface Profile {
  address: string;
  url: string;
  name: Maybe;
  about: string;
  following: boolean;
  posts: number;
}
export interface Subtask {
  id: string;
  title: string;
  skill: Maybe;
  state: string;
  allotted: string;
  given: string[];
  worker: Maybe;
  price: Maybe;
  progress: Maybe;
  fraction: number | null;
  error: Maybe;
  tasks: Subtask[];
  bids: { id: string; peer: string; price: string; round: number }[];
  awards: { task: string; worker: string; reason: string; error: Maybe }[];
}
export interface Job {
  id: string;
  title: string;
  state: string;
  error: Maybe;
  tasks: Subtask[];
  created_at: string;
  handed_by: Maybe;
  ledger: { ceiling: string; reserved: string; spent: string };
}

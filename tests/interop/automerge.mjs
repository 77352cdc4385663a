// Loads an exported document, and prints its value, its heads, and two changes made on top of it.
import { readFileSync } from "node:fs";
import * as Automerge from "@automerge/automerge";

const [file, device] = process.argv.slice(2);
const load = (actor) => Automerge.load(readFileSync(file), { actor: device + actor.repeat(16) });
const change = (actor, edit) =>
  Buffer.from(Automerge.getLastLocalChange(Automerge.change(load(actor), edit))).toString("hex");
const doc = load("0");

console.log(
  JSON.stringify({
    value: doc,
    isPlainText: typeof doc.notes === "string" && typeof doc.todo[0] === "string",
    heads: Automerge.getHeads(doc),
    counter: change("1", (draft) => (draft.visits = new Automerge.Counter(1))),
    edit: change("2", (draft) => {
      draft.from = { library: "JavaScript 🟨" };
      Automerge.splice(draft, ["notes"], 0, 0, "🎒");
    }),
  }),
);

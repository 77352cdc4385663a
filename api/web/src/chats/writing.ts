// A message that is being written. It keeps its recipient and its files through a change of screen.
import { type Signal, signal } from "@preact/signals";
import { useCallback, useRef, useState } from "preact/hooks";
import type { Message } from "../generated";
import { useDraft } from "../ui/drafts";

interface Draft {
  text: string;
  agent: string;
  /** Without its words, which may be erased while this is kept. */
  answers?: Pick<Message, "id" | "from" | "agent" | "to_agent">;
}

const attached = new Map<string, Signal<File[]>>();

export function useWriting(name: string) {
  const [draft = { text: "", agent: "" }, setDraft] = useDraft<Draft>(name);
  const [isOver, setOver] = useState(false);
  const latest = useRef(draft);
  latest.current = draft;
  const change = useCallback(
    (changes: Partial<Draft>) => setDraft((latest.current = { ...latest.current, ...changes })),
    [],
  );
  const files = attached.get(name) ?? attached.set(name, signal([])).get(name)!;
  const setFiles = (now: File[]) => void (files.value = now);
  const add = (more: Iterable<File>) => setFiles([...files.value, ...more]);
  function hover(event: DragEvent) {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    setOver(event.type == "dragover");
    if (event.type == "drop") add(event.dataTransfer.files);
  }
  const dropping = { "data-dropping": isOver || undefined, onDragOver: hover, onDragLeave: hover, onDrop: hover };
  return { draft, change, files, setFiles, add, dropping };
}

export type Writing = ReturnType<typeof useWriting>;

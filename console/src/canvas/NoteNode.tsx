import type { Node, NodeProps } from "@xyflow/react";

export type NoteNodeType = Node<{ text: string }, "note">;

export function NoteNode({ data }: NodeProps<NoteNodeType>) {
  return <div className="note as-written">{data.text}</div>;
}

import { useState } from "react";
import { Fields } from "../forms/Fields";
import type { Schema } from "../forms/schema";
import { FormContext, type Surroundings } from "../forms/surroundings";
import { Dialog } from "../parts/Dialog";
import type { Graph, Settings } from "./graph";

const OF_BOTH: Record<string, Schema> = {
  name: { type: "string" },
  description: { type: "string", pick: "text" },
  database: { type: "string", pick: "database", description: "For steps that name none." },
  parameters: {
    type: "object",
    additionalProperties: { anyOf: [{ type: "string" }, { type: "null" }] },
    description: "Each name, with its default. One with none must be given a value when the job runs.",
  },
};
const OF_TRANSFORMATIONS: Record<string, Schema> = {
  error_limit: {
    type: "string",
    default: "0",
    description: "Bad rows to allow in all steps: a number or a percentage.",
  },
};

type Props = { around: Surroundings; onSave: (graph: Graph) => void; onClose: () => void };

export function JobSettings({ around, onSave, onClose }: Props) {
  const [graph, setGraph] = useState<Settings>(around.graph);
  const properties = around.graph.kind === "workflow" ? OF_BOTH : { ...OF_BOTH, ...OF_TRANSFORMATIONS };
  return (
    <Dialog title="Job settings" verb="OK" size="lg" onSubmit={() => onSave(graph as Graph)} onClose={onClose}>
      <FormContext value={around}>
        <Fields schema={{ properties }} value={graph} onChange={setGraph} />
      </FormContext>
    </Dialog>
  );
}

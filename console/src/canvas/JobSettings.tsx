import { useState } from "react";
import { Fields } from "../forms/Fields";
import { FormContext, type FormScope } from "../forms/formContext";
import type { Schema } from "../forms/schema";
import { Dialog } from "../parts/Dialog";
import type { Graph, Settings } from "./graph";

/** The first is the default. */
function choice(description: string, ...values: string[]): Schema {
  return { type: "string", enum: values, default: values[0], description };
}

function rare(settings: Record<string, Schema>): Record<string, Schema> {
  return Object.fromEntries(Object.entries(settings).map(([key, schema]) => [key, { ...schema, rare: true }]));
}

const COMMON_SETTINGS: Record<string, Schema> = {
  name: { type: "string" },
  description: { type: "string", pick: "text" },
  database: { type: "string", pick: "database", description: "For steps that name none." },
  parameters: {
    type: "object",
    additionalProperties: { anyOf: [{ type: "string" }, { type: "null" }] },
    description: "Each name, with its default. One with none must be given a value when the job runs.",
  },
};
const TRANSFORMATION_SETTINGS: Record<string, Schema> = {
  error_limit: {
    type: "string",
    default: "0",
    description: "Bad rows to allow in all steps: a number or a percentage.",
  },
  ...rare({
    append_by: choice("How the columns of several hops into one step line up.", "name", "position"),
    time_zone: { type: "string", description: "The zone of times that have no offset. Default: the server's." },
    work_schema: { type: "string", description: "Where receipts and rejects are kept. Default: the table's schema." },
    receipts: {
      type: "boolean",
      default: true,
      description: "Keep receipts and rejects. Without them, every file loads every time.",
    },
    reload: choice(
      "When to read a file again whose rows are in a table.",
      "ask",
      "always",
      "changed",
      "never",
      "replace",
    ),
    same_content: choice("What to do with a copy, under another name, of a loaded file.", "ask", "skip", "load"),
    serve_at: {
      type: "string",
      description:
        "The HOST[:PORT] from which Greenplum's segments read the rows, auto or off. Default: the connection's.",
    },
    serve_certificates: {
      type: "string",
      description: "A folder on the server with server.crt, server.key and root.crt.",
    },
    serve_unencrypted: { type: "boolean", description: "Serve in the clear although the database link is encrypted." },
    serve_fallback: {
      type: "boolean",
      description: "Go through the coordinator if the segments cannot read the rows.",
    },
  }),
};

type Props = { scope: FormScope; onSave: (graph: Graph) => void; onClose: () => void };

export function JobSettings({ scope, onSave, onClose }: Props) {
  const [graph, setGraph] = useState<Settings>(scope.graph);
  const properties =
    scope.graph.kind === "workflow" ? COMMON_SETTINGS : { ...COMMON_SETTINGS, ...TRANSFORMATION_SETTINGS };
  return (
    <Dialog
      title="Job settings"
      submitLabel="OK"
      size="lg"
      isReadOnly={scope.isReadOnly}
      hasUnsavedWork={graph !== scope.graph}
      onSubmit={() => onSave(graph as Graph)}
      onClose={onClose}
    >
      <FormContext value={scope}>
        <Fields schema={{ properties }} value={graph} onChange={setGraph} />
      </FormContext>
    </Dialog>
  );
}

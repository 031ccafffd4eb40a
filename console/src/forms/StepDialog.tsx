import { Button, Checkbox, Code, Group, Modal, Paper, Text, TextInput } from "@mantine/core";
import { useMemo, useState } from "react";
import { type Api, api, body, useChange } from "../api/client";
import { ordered, withKey } from "../api/ordered";
import { asDocument, type Graph, type Step, withChangedStep, withoutLayout } from "../canvas/graph";
import { withRenamedSteps } from "../canvas/renaming";
import type { StepType } from "../canvas/stepTypes";
import { usePlan } from "../canvas/useProblems";
import { Dialog } from "../parts/Dialog";
import { RowPreview } from "../results/RowPreview";
import { Fields } from "./Fields";
import { FormContext, type FormScope } from "./formContext";
import { NeededSql } from "./NeededSql";
import { asObject, asText, helpOf, resolved } from "./schema";

type Props = {
  step: Step;
  type?: StepType;
  scope: FormScope;
  /** With the whole job, since a rename changes other steps too. */
  onSave: (graph: Graph, name: string) => void;
  onClose: () => void;
};

export function StepDialog({ step: original, type, scope, onSave, onClose }: Props) {
  const [step, setStep] = useState(original);
  const [shown, setShown] = useState<"rows" | "sql">();
  const schema = useMemo(() => resolved(type?.settings ?? {}), [type]);
  const { edits } = scope;
  // Under its old name, so that typing a new one asks the server nothing.
  const graphWith = (settings: Step) => withChangedStep(scope.graph, { ...settings, name: original.name });
  const graph = graphWith(step);
  const planned = usePlan(graph, edits);
  const plan = planned.data?.[original.name];
  const isTaken = scope.graph.steps?.some((other) => other !== original && other.name === step.name.trim());
  const neededSql = step.create ? null : plan?.needed_sql;
  const hasSettings = Object.keys(step).some((key) => key !== "name" && key !== "type");
  const hasRequired = (schema.required ?? []).every((key) => step[key] !== undefined);
  const isTransformation = graph.kind === "transformation";

  const getFields = useChange(
    async () => {
      const document = asDocument(
        withoutLayout(
          graphWith({
            ...step,
            columns: undefined,
            expressions: undefined,
            file_column: undefined,
            number_column: undefined,
          }),
        ),
      );
      const found = (await body(api.POST("/api/previews/columns", { body: { document, edits } })))[original.name];
      if (!found || found.error) throw new Error(found?.error ?? "Enable the step and its hops first.");
      return found.outputs ?? [];
    },
    { inForm: true, onSuccess: (found) => setStep((now) => withFoundColumns(now, found)) },
  );
  const name = step.name === original.name ? step.name : step.name.trim();
  const save = useChange(
    () => withRenamedSteps(graph, new Map(name === original.name ? [] : [[original.name, name]])),
    {
      inForm: true,
      onSuccess: (changed) => onSave(changed, name),
    },
  );

  const beside = !scope.isReadOnly && (
    <>
      {isTransformation && schema.properties?.path && schema.properties.columns?.pick === "columns" && (
        <Button variant="default" loading={getFields.isPending} onClick={() => getFields.mutate(undefined)}>
          Get fields
        </Button>
      )}
      {isTransformation && type && (
        <Button variant="default" onClick={() => setShown("rows")}>
          Preview
        </Button>
      )}
      {neededSql && (
        <Button variant="light" color="orange" onClick={() => setShown("sql")}>
          The table needs SQL
        </Button>
      )}
    </>
  );
  return (
    <Dialog
      title={type?.title ?? "A step that is not supported"}
      submitLabel="OK"
      size={760}
      isReadOnly={scope.isReadOnly}
      hasUnsavedWork={step !== original || Boolean(shown)}
      warning={hasSettings && hasRequired ? plan?.error : null}
      change={{ isPending: save.isPending, error: save.error ?? getFields.error }}
      onSubmit={() => isTaken || save.mutate(undefined)}
      {...{ beside, onClose }}
    >
      <Text c="dimmed">
        {type
          ? helpOf({ description: type.help })
          : `${asText(step.reason)} Put other steps in its place, or disable it.`}
      </Text>
      <Group align="flex-start" wrap="nowrap">
        <TextInput
          label="Step name"
          flex={1}
          required
          withAsterisk={false}
          pattern=".*\S.*"
          maxLength={200}
          readOnly={scope.isReadOnly}
          data-autofocus
          error={isTaken && "Another step has this name."}
          value={step.name}
          onChange={(event) => setStep({ ...step, name: event.target.value })}
        />
        <Checkbox
          label="Enabled"
          mt={33}
          disabled={scope.isReadOnly}
          checked={step.enabled !== false}
          onChange={(event) => setStep(withKey(step, "enabled", event.target.checked ? undefined : false) as Step)}
        />
      </Group>
      <FormContext value={{ ...scope, graph, step: original.name, plan }}>
        <Fields schema={schema} value={step} onChange={(changed) => setStep(changed as Step)} />
      </FormContext>
      {!type && <Code>{asText(step.original ?? step.type)}</Code>}
      {shown === "sql" && neededSql && (
        <NeededSql
          sql={neededSql}
          database={asText(step.database) || (graph.database ?? "")}
          edits={edits}
          onClose={() => setShown(undefined)}
        />
      )}
      {shown === "rows" && (
        <Modal opened size="min(1200px, 92vw)" title={`Preview of ${step.name}`} onClose={() => setShown(undefined)}>
          <Paper h="60vh" style={{ overflow: "auto" }}>
            <RowPreview {...{ graph, edits }} step={original.name} title="It" />
          </Paper>
        </Modal>
      )}
    </Dialog>
  );
}

/** Types that are set already stay. So do the names of a file that has no header, which go by position. */
function withFoundColumns(step: Step, found: NonNullable<Api["StepPlan"]["outputs"]>): Step {
  const stated = Object.entries(asObject(step.columns, {}));
  const columns = found.map((column, at) => {
    const own = step.header === false ? stated[at] : stated.find(([name]) => isSameName(name, column.name));
    return [own?.[0] ?? column.name, own?.[1] || column.type] as const;
  });
  return { ...step, columns: ordered(columns) };
}

function isSameName(first: string, second: string): boolean {
  return first.toLowerCase() === second.toLowerCase();
}

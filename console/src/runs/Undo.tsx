import { Anchor, Badge, Button, Checkbox, Text } from "@mantine/core";
import { IconArrowBackUp } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { Link, useNavigate } from "react-router";
import { type Api, api, body, useChange } from "../api/client";
import { Dialog } from "../parts/Dialog";
import { counted, number } from "../parts/format";
import { Problem } from "../parts/Problem";
import { useAllows } from "../projects/scope";
import { ReportNotes } from "./ReportNotes";
import { RunProgress } from "./RunProgress";
import { SampleChanges } from "./SampleChanges";
import { useRun } from "./useRun";

type Run = Api["RunDetail"];

export function undoInWords({ removed, restored }: Api["Report"]): string {
  return `${counted(removed, "row")} removed, ${number(restored)} put back`;
}

/** Offers to take back a run that has written to a table, or links to the undo that has. */
export function UndoButton({ run, size }: { run: Run; size?: string }) {
  const [isOpen, setIsOpen] = useState(false);
  const mayUndo = useAllows()("edit", run.owner);
  if (run.undone_by) {
    return (
      <Anchor component={Link} to={`/runs/${run.undone_by}`} display="flex">
        <Badge color="orange">Undone</Badge>
      </Anchor>
    );
  }
  const hasLoaded = run.report?.files.some((file) => file.status === "loaded");
  const hasWritten = hasLoaded || (run.status === "succeeded" && Boolean(run.counts?.read));
  if (!run.job_id || !run.finished_at || !hasWritten || !mayUndo) return null;
  return (
    <>
      <Button size={size} variant="default" leftSection={<IconArrowBackUp size={16} />} onClick={() => setIsOpen(true)}>
        Undo
      </Button>
      {isOpen && <UndoDialog run={run} onClose={() => setIsOpen(false)} />}
    </>
  );
}

function UndoDialog({ run, onClose }: { run: Run; onClose: () => void }) {
  const navigate = useNavigate();
  const [force, setForce] = useState(false);
  const start = (dry_run: boolean) =>
    body(api.POST("/api/runs/{run}/undo", { params: { path: { run: run.id } }, body: { dry_run, force } }));
  const started = useQuery({
    queryKey: ["preview", "undo", run.id, force],
    queryFn: () => start(true),
    gcTime: 0,
    staleTime: Number.POSITIVE_INFINITY,
  });
  const { data: preview, error } = useRun(started.data?.id);
  const undo = useChange(() => start(false), { inForm: true, onSuccess: (next) => navigate(`/runs/${next.id}`) });
  const report = preview?.status === "succeeded" ? preview.report : null;
  const fixKeys = preview?.failure?.fixes.map((fix) => fix.key) ?? [];
  return (
    <Dialog
      title="Undo this run"
      submitLabel="Undo"
      dangerous
      size="xl"
      isDisabled={!report}
      change={undo}
      onSubmit={() => undo.mutate(undefined)}
      onClose={onClose}
    >
      {preview && !preview.finished_at && <RunProgress run={preview} />}
      <Problem of={started.error ?? error ?? preview?.failure} title="It cannot be undone" />
      {report && (
        <>
          <Text fw={600}>
            {counted(report.removed, "row")} would be removed, and {number(report.restored)} put back.
          </Text>
          {report.samples.length > 0 && <SampleChanges samples={report.samples} />}
          <ReportNotes report={report} />
          <Text c="dimmed">
            Its rejects will be closed. A schedule, a watch or a wildcard will skip its files until they are corrected.
            {run.kind !== "load" && " What SQL steps did, and files or mail that the run sent, stay as they are."}
          </Text>
        </>
      )}
      {(force || fixKeys.includes("force")) && (
        <Checkbox
          label="Undo it all the same"
          description="Edits to this run's rows are lost. Rows that later loads wrote are left alone."
          checked={force}
          onChange={(event) => setForce(event.target.checked)}
        />
      )}
    </Dialog>
  );
}

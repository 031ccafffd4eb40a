import { Badge, Loader, Text } from "@mantine/core";
import type { Api } from "../api/client";
import { capital, counted, number } from "../parts/format";

type Run = Api["RunSummary"];

const COLOURS = {
  submitted: "indigo",
  started: "blue",
  finished: "gray",
  queued: "gray",
  running: "blue",
  succeeded: "teal",
  failed: "red",
  stopped: "orange",
  skipped: "gray",
  no: "orange",
};

export function colourOfStatus(status: keyof typeof COLOURS): string {
  return COLOURS[status];
}

export function colourOf(run: Run): string {
  return run.status === "succeeded" && run.counts?.rejected ? "yellow" : COLOURS[run.status];
}

export function isOfGraph({ kind }: { kind: string }): boolean {
  return kind === "workflow" || kind === "transformation";
}

export function Status({ of }: { of: keyof typeof COLOURS }) {
  const isRunning = of === "started" || of === "running";
  return (
    <Badge color={COLOURS[of]} leftSection={isRunning && <Loader size={9} color="blue" />}>
      {of === "no" ? "Answered no" : capital(of)}
    </Badge>
  );
}

export function waitInWords({ waits_for }: Run): string {
  return `Waiting for ${waits_for ? `the connection ${waits_for}` : "a worker"}`;
}

/** A run's result, in one line. */
export function Outcome({ run }: { run: Run }) {
  if (run.status === "queued") return <>{waitInWords(run)}</>;
  if (run.status === "skipped") return <>The run before it was still in progress</>;
  if (run.status === "running" && isOfGraph(run)) return <>Running</>;
  if (run.status === "running")
    return <>{run.progress?.phase || `${counted(run.progress?.rows ?? 0, "row")} so far`}</>;
  if (run.status === "stopped") return <>Stopped by {run.stopped_by}</>;
  if (run.failure || !run.counts) return <span title={run.failure?.message}>{run.failure?.message}</span>;
  if (run.kind === "undo") return <>An earlier run was undone</>;
  const { read, rejected, ...others } = run.counts;
  const done = Object.entries(others).flatMap(([name, count]) => (count ? [`${number(count)} ${name}`] : []));
  return (
    <>
      {run.kind === "replay" && "Replay: "}
      {read ? done.join(", ") : isOfGraph(run) ? "Succeeded" : "Nothing new"}
      {rejected > 0 && (
        <Text span inherit c="var(--mantine-color-orange-text)" fw={550}>
          {done.length > 0 && ", "}
          {number(rejected)} rejected
        </Text>
      )}
    </>
  );
}

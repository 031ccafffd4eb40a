import { Anchor, Button, Progress, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useEffect } from "react";
import { Link } from "react-router";
import { type Api, api, body, queries, useChange } from "../api/client";
import { counted, number } from "../parts/format";
import { Panel } from "../parts/Panel";
import { Problem } from "../parts/Problem";
import { useAllows } from "../projects/scope";
import { colourOfStatus, Status } from "../runs/Status";
import { dayInWords } from "./days";

/** The job's latest backfill, while it runs, or while its failure is the job's last result. With `showsEnded`, whatever has become of it. */
export function BackfillPanel({ job, showsEnded }: { job: Api["JobSummary"]; showsEnded: boolean }) {
  const mayOperate = useAllows()("operate", job.owner);
  const { data: [backfill] = [] } = useQuery({
    queryKey: ["backfills", job.id],
    queryFn: () => body(api.GET("/api/jobs/{job}/backfills", { params: { path: { job: job.id } } })),
    refetchInterval: ({ state }) => (state.data?.[0]?.status === "running" ? 500 : 5000),
  });
  const progress = backfill && `${backfill.id} ${backfill.status} ${backfill.done}`;
  useEffect(() => {
    if (progress) for (const key of ["calendar", "job"]) void queries.invalidateQueries({ queryKey: [key] });
  }, [progress]);
  const params = { path: { id: backfill?.id ?? 0 } };
  const stop = useChange(() => body(api.POST("/api/backfills/{id}/stop", { params })));
  const resume = useChange((skip: boolean) =>
    body(api.POST("/api/backfills/{id}/resume", { params, body: { skip, based_on: backfill?.done } })),
  );
  if (!backfill) return null;

  const { status, first, last, next, done, total, run } = backfill;
  const isCurrent = status === "running" || (status === "failed" && run?.id === job.latest_run?.id);
  if (!isCurrent && !showsEnded) return null;
  const button = (label: string, onClick: () => void) =>
    mayOperate && (
      <Button size="xs" variant="default" disabled={stop.isPending || resume.isPending} onClick={onClick}>
        {label}
      </Button>
    );
  const actions = (
    <>
      <Status of={status} />
      {status === "running" && button("Stop the backfill", () => stop.mutate(undefined))}
      {status !== "running" && next && (
        <>
          {button("Resume", () => resume.mutate(false))}
          {button(`Skip ${dayInWords(next)}`, () => resume.mutate(true))}
        </>
      )}
    </>
  );
  const days = first === last ? dayInWords(first) : `${dayInWords(first)} to ${dayInWords(last)}`;
  const note = `${days} · ${number(done)} of ${counted(total, "run")} done · by ${backfill.started_by}`;
  return (
    <Panel title="Backfill" {...{ note, actions }}>
      {next && (
        <>
          <Progress value={(100 * done) / total} color={colourOfStatus(status)} aria-label="Runs done" />
          {run && (
            <Text>
              <Anchor component={Link} to={`/runs/${run.id}`}>
                The run for {dayInWords(next)}
              </Anchor>
            </Text>
          )}
          <Problem of={backfill.error ?? run?.failure?.message} />
        </>
      )}
    </Panel>
  );
}

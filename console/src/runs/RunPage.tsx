import { Paper, Stack, Text } from "@mantine/core";
import { useParams } from "react-router";
import { PastRun } from "../canvas/lazy";
import { capital, duration, moment, secondsOf } from "../parts/format";
import { JOBS, Page } from "../parts/Page";
import { Panel } from "../parts/Panel";
import { Pending, Problem } from "../parts/Problem";
import { Counts } from "./Counts";
import { Findings } from "./Findings";
import { GoAgain } from "./GoAgain";
import { ReportedRejects } from "./ReportedRejects";
import { RunBooks } from "./RunBooks";
import { RunLog } from "./RunLog";
import { RunProgress } from "./RunProgress";
import { isOfGraph, Status } from "./Status";
import { StopButton } from "./StopButton";
import { useRun } from "./useRun";

export function RunPage() {
  const id = useParams().run ?? "";
  const { data: run, error } = useRun(id);
  if (!run) return <Pending error={error} />;
  if (isOfGraph(run) && run.job_id) return <PastRun key={id} run={run} />;
  const { report, counts } = run;
  const isOver = run.finished_at !== null;
  const hasCommitted = run.status === "succeeded" || Boolean(report?.files.some((file) => file.status === "loaded"));
  const facts = [
    `Started by ${run.started_by}`,
    run.version && `version ${run.version}`,
    isOver && duration(secondsOf(run)),
  ];
  return (
    <Page
      section="Data Loading"
      above={[JOBS, ...(run.job_name ? [{ label: run.job_name, to: `/jobs/${run.job_id}` }] : [])]}
      title={`${capital(run.kind)} of ${moment(run.created_at)}`}
      beside={<Status of={run.status} />}
      actions={!isOver && <StopButton run={id} />}
    >
      <Paper p="md">
        <Stack gap="sm">
          <Text c="dimmed">{facts.filter(Boolean).join(" · ")}</Text>
          {!isOver && <RunProgress run={run} />}
          {hasCommitted && counts && <Counts of={counts} />}
          {run.status === "stopped" && <Text>{run.stopped_by} stopped it. What it had not committed was undone.</Text>}
          <Problem of={run.error}>{run.kind === "load" && <GoAgain key={id} run={run} />}</Problem>
          {report && <Findings report={report} />}
        </Stack>
      </Paper>
      {isOver && run.job_id && hasCommitted && <RunBooks key={`books ${id}`} run={run} />}
      {run.status === "failed" && report?.rejects.length ? (
        <Panel
          title="Bad rows"
          note={`${counts?.rejected === report.rejects.length ? "" : `The first ${report.rejects.length}. `}A failed run does not keep them as rejects.`}
          flush
        >
          <ReportedRejects rejects={report.rejects} />
        </Panel>
      ) : null}
      <Panel title="Log">
        <RunLog key={id} run={run} height={360} />
      </Panel>
    </Page>
  );
}

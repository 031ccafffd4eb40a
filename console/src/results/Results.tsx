import { ActionIcon, Anchor, Badge, Box, Button, Group, Select, Tabs, Text } from "@mantine/core";
import { IconChevronDown, IconChevronUp } from "@tabler/icons-react";
import { useState } from "react";
import type { Api } from "../api/client";
import type { Graph } from "../canvas/graph";
import { duration, secondsOf } from "../parts/format";
import { useAllows } from "../projects/scope";
import { OpenRejectLinks } from "../rejects/OpenRejectLinks";
import { ReportedRejects } from "../runs/ReportedRejects";
import { RunFixes } from "../runs/RunFailure";
import { RunLog } from "../runs/RunLog";
import { Status } from "../runs/Status";
import { History } from "./History";
import { Metrics, Timeline } from "./Metrics";
import { RowPreview } from "./RowPreview";

type Props = {
  graph: Graph;
  run?: Api["RunDetail"];
  edits?: string;
  mayPreview: boolean;
  /** The one that is selected on the canvas. */
  step?: string;
  problems?: Api["StepProblem"][];
  onOpenStep?: (name: string) => void;
  /** The job's latest version, which a resume runs, if that is not the one on the screen. */
  laterVersion?: number;
  onResume: () => void;
};

export function Results({ graph, run, edits, mayPreview, step, problems, onOpenStep, laterVersion, onResume }: Props) {
  // A new run opens the panel at its log, whatever was selected before it.
  const [choice, setChoice] = useState<{ run?: string; tab: string | null }>({ tab: null });
  const [logStep, setLogStep] = useState<string | null>(null);
  const tab = choice.run === run?.id ? choice.tab : "log";
  const show = (next: string | null) => setChoice({ run: run?.id, tab: next });
  const rejects = run?.report?.rejects ?? [];
  const Chevron = tab ? IconChevronDown : IconChevronUp;
  return (
    <section className="results" aria-label="Execution Results">
      <Tabs value={tab} onChange={show} styles={{ tab: { paddingInline: 12 } }}>
        <Tabs.List px="xs" style={{ alignItems: "center" }}>
          <Text fw={600} mx="xs" visibleFrom="lg">
            Execution Results
          </Text>
          <Tabs.Tab value="log" disabled={!run}>
            Log
          </Tabs.Tab>
          <Tabs.Tab value="metrics" disabled={!run}>
            Step metrics
          </Tabs.Tab>
          <Tabs.Tab value="timeline" disabled={!run}>
            Timeline
          </Tabs.Tab>
          {rejects.length > 0 && <Tabs.Tab value="rejects">Bad rows</Tabs.Tab>}
          {graph.kind === "transformation" && mayPreview && <Tabs.Tab value="preview">Preview</Tabs.Tab>}
          <Tabs.Tab value="history" disabled={!edits}>
            History
          </Tabs.Tab>
          {problems && (
            <Tabs.Tab
              value="problems"
              rightSection={
                problems.length > 0 && (
                  <Badge color="orange" size="sm">
                    {problems.length}
                  </Badge>
                )
              }
            >
              Problems
            </Tabs.Tab>
          )}
          <Group gap="xs" ml="auto" wrap="nowrap">
            {tab === "log" && (
              <Select
                aria-label="Step"
                placeholder="All steps"
                size="xs"
                w={150}
                clearable
                searchable
                data={graph.steps?.map(({ name }) => name)}
                value={logStep}
                onChange={setLogStep}
              />
            )}
            {run && <Status of={run.status} />}
            {run?.finished_at && <Text c="dimmed">{duration(secondsOf(run))}</Text>}
            <ActionIcon
              variant="subtle"
              color="gray"
              aria-label={tab ? "Hide the results" : "Show the results"}
              onClick={() => show(tab ? null : run ? "log" : "problems")}
            >
              <Chevron size={16} />
            </ActionIcon>
          </Group>
        </Tabs.List>
      </Tabs>
      {run && <Failure {...{ run, step, laterVersion, onResume }} />}
      {run?.finished_at && run.job_id && Boolean(run.counts?.rejected) && <OpenRejectLinks job={run.job_id} />}
      {tab && (
        <div className="results-body">
          {tab === "log" && run && (
            <Box h="100%" pl="md" py={4}>
              <RunLog key={run.id} run={run} height="100%" step={logStep} />
            </Box>
          )}
          {tab === "metrics" && run && <Metrics run={run} />}
          {tab === "timeline" && run && <Timeline run={run} />}
          {tab === "rejects" && <ReportedRejects rejects={rejects} />}
          {tab === "preview" && <RowPreview {...{ graph, step, edits }} />}
          {tab === "history" && edits && <History job={edits} latest={run} />}
          {tab === "problems" && problems && <Problems {...{ problems, onOpenStep }} />}
        </div>
      )}
    </section>
  );
}

/** The error of the failed step that is selected, or else of the run. */
function Failure({
  run,
  step,
  laterVersion,
  onResume,
}: { run: Api["RunDetail"] } & Pick<Props, "step" | "laterVersion" | "onResume">) {
  const mayOperate = useAllows()("operate", run.owner);
  const own = run.steps?.find(({ name, status }) => name === step && status === "failed");
  const ownError = own && `${own.name}: ${own.error}`;
  // The run's own message leaves out the fixes, which are shown as buttons.
  const text =
    ownError && ownError !== run.error
      ? ownError
      : run.status === "stopped"
        ? `${run.stopped_by} stopped it.`
        : run.failure?.message;
  if (!text) return null;
  return (
    <Group role="alert" px="md" py={6} gap="xs" bg={`var(--mantine-color-${run.error ? "red" : "yellow"}-light)`}>
      <Box flex="1 1 18rem" mah={{ base: 88, xs: run.failure?.fixes.length ? 200 : 88 }} style={{ overflowY: "auto" }}>
        <Text className="as-written">{text}</Text>
        {run.failure && <RunFixes key={run.id} run={run} />}
      </Box>
      {run.may_resume && mayOperate && (
        <Button size="xs" variant="default" flex="none" onClick={onResume}>
          {laterVersion ? `Resume with version ${laterVersion}` : "Resume from here"}
        </Button>
      )}
    </Group>
  );
}

function Problems({ problems, onOpenStep }: { problems: Api["StepProblem"][]; onOpenStep?: Props["onOpenStep"] }) {
  if (!problems.length)
    return (
      <Text c="dimmed" p="md">
        No problems have been found.
      </Text>
    );
  return (
    <Box component="ul" px="md" py="xs" m={0} style={{ listStyle: "none" }}>
      {problems.map(({ step, message }) => (
        <Text component="li" key={`${step} ${message}`} py={2} className="as-written">
          {step && (
            <Anchor component="button" fw={550} mr={8} onClick={() => onOpenStep?.(step)}>
              {step}
            </Anchor>
          )}
          {message}
        </Text>
      ))}
    </Box>
  );
}

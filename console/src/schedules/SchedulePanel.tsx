import { Badge, Button, Checkbox, Group, List, SegmentedControl, Text, useMatches } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { type Api, api, body, useChange } from "../api/client";
import { usePreview } from "../api/usePreview";
import { Dialog } from "../parts/Dialog";
import { NumberField } from "../parts/NumberField";
import { Panel } from "../parts/Panel";
import { Pending, Problem } from "../parts/Problem";
import { useAllows } from "../projects/scope";
import { TimingFields } from "./TimingFields";
import { browserZone, cronOf, inZone, timingOf } from "./timing";
import { UpstreamField } from "./UpstreamField";
import { useOverwriteCheck } from "./useOverwriteCheck";

type Job = Api["JobSummary"];
type Trigger = keyof typeof TRIGGERS;

const TRIGGERS = { cron: "At set times", watch: "When a new file is complete", after: "After other jobs" };

const scheduleOf = (job: Job) => body(api.GET("/api/jobs/{job}/schedule", { params: { path: { job: job.id } } }));

export function SchedulePanel({ job }: { job: Job }) {
  const params = { path: { job: job.id } };
  const { data: schedule, error } = useQuery({
    queryKey: ["schedule", job.id, job.next_at],
    queryFn: () => scheduleOf(job),
    placeholderData: (earlier) => earlier,
  });
  const allows = useAllows();
  const [isEditing, setIsEditing] = useState(false);
  // From the schedule as it is now, so that a change made in another tab is not undone.
  const pause = useChange(async (is_paused: boolean) => {
    const latest = await scheduleOf(job);
    if (!latest) return;
    const { in_words, next_times, error, revision, ...settings } = latest;
    await body(api.PUT("/api/jobs/{job}/schedule", { params, body: { ...settings, is_paused, based_on: revision } }));
  });
  const [isRemoving, setIsRemoving] = useState(false);
  // It was removed elsewhere, and the dialog must not open by itself for the next one.
  if (isRemoving && schedule === null) setIsRemoving(false);
  if (schedule === undefined) return <Pending error={error} />;
  if (isEditing) return <ScheduleForm {...{ job, schedule }} onClose={() => setIsEditing(false)} />;
  const button = (label: string, onClick: () => void, action: Api["Action"] = "edit") =>
    allows(action, job.owner) && (
      <Button size="xs" variant="default" onClick={onClick}>
        {label}
      </Button>
    );
  if (!schedule)
    return (
      <Panel
        title="Schedule"
        note="It runs only when it is started."
        actions={button("Add a schedule", () => setIsEditing(true))}
      />
    );
  const actions = (
    <>
      {schedule.is_paused && <Badge color="orange">Paused</Badge>}
      {button(schedule.is_paused ? "Resume" : "Pause", () => pause.mutate(!schedule.is_paused), "operate")}
      {button("Change", () => setIsEditing(true))}
      {button("Remove the schedule", () => setIsRemoving(true))}
    </>
  );
  return (
    <Panel title="Schedule" actions={actions}>
      <NextTimes schedule={schedule} />
      <Problem of={schedule.error} />
      {isRemoving && <RemoveDialog {...{ job, schedule }} onClose={() => setIsRemoving(false)} />}
    </Panel>
  );
}

type FormProps = {
  job: Job;
  schedule: Api["Schedule"] | null;
  onClose: () => void;
};

function useScheduleCheck(job: Job, schedule: Api["Schedule"] | null) {
  return useOverwriteCheck({
    opened: schedule,
    fetchLatest: () => scheduleOf(job),
    warningFor: (latest) =>
      latest
        ? `Someone has changed the schedule since you opened it. It is now: ${whenInWords(latest)}${latest.is_paused ? ", paused" : ""}.`
        : "Someone has removed the schedule since you opened it.",
  });
}

function RemoveDialog({ job, schedule, onClose }: FormProps) {
  const { attempt, hasWarned } = useScheduleCheck(job, schedule);
  const remove = useChange(
    () =>
      attempt((base) => {
        const params = { path: { job: job.id }, query: { based_on: base?.revision } };
        return body(api.DELETE("/api/jobs/{job}/schedule", { params }));
      }),
    { inForm: true, onSuccess: onClose },
  );
  return (
    <Dialog
      title="Remove the schedule?"
      submitLabel={hasWarned ? "Remove it all the same" : "Remove"}
      dangerous
      change={remove}
      onSubmit={() => remove.mutate(undefined)}
      onClose={onClose}
    >
      <Text>{job.name} will then run only when it is started. To stop it for a while, pause the schedule.</Text>
    </Dialog>
  );
}

function ScheduleForm({ job, schedule, onClose }: FormProps) {
  const [timing, setTiming] = useState(timingOf(schedule?.cron));
  const [zone, setZone] = useState(schedule?.time_zone ?? browserZone());
  const [trigger, setTrigger] = useState<Trigger>(
    schedule?.watch_seconds ? "watch" : schedule?.after.length ? "after" : "cron",
  );
  const [seconds, setSeconds] = useState<number | null>(schedule?.watch_seconds ?? 30);
  const [commitsEach, setCommitsEach] = useState(schedule?.commits_each_file ?? true);
  const orientation = useMatches({ base: "vertical", xs: "horizontal" } as const);
  const [after, setAfter] = useState(schedule?.after ?? []);
  const when: Api["ScheduleForm"] = {
    cron: { cron: cronOf(timing) },
    watch: { watch_seconds: seconds, commits_each_file: commitsEach },
    after: { after },
  }[trigger];
  const isComplete = Boolean(when.watch_seconds || when.cron || when.after?.length);
  const form = { ...when, time_zone: zone, is_paused: schedule?.is_paused };
  const preview = usePreview("schedule", isComplete ? form : null, (wanted) =>
    body(api.POST("/api/previews/schedule", { body: wanted })),
  );
  const { attempt, hasWarned } = useScheduleCheck(job, schedule);
  const save = useChange(
    () =>
      attempt((base) => {
        const given = { ...form, is_paused: base?.is_paused, based_on: base?.revision ?? "" };
        return body(api.PUT("/api/jobs/{job}/schedule", { params: { path: { job: job.id } }, body: given }));
      }),
    { inForm: true, onSuccess: onClose },
  );
  const triggers = Object.entries(TRIGGERS).filter(([value]) => value !== "watch" || job.kind === "load");
  return (
    <Panel
      title="Schedule"
      note="Runs never overlap. One run catches up after an outage. Runs missed in a pause are not made up."
    >
      <SegmentedControl
        w="fit-content"
        maw="100%"
        orientation={orientation}
        data={triggers.map(([value, label]) => ({ value, label }))}
        value={trigger}
        onChange={(chosen) => setTrigger(chosen as Trigger)}
      />
      {trigger === "cron" && <TimingFields {...{ timing, zone }} onTiming={setTiming} onZone={setZone} />}
      {trigger === "after" && <UpstreamField job={job} value={after} onChange={setAfter} />}
      {trigger === "watch" && (
        <>
          <NumberField
            required
            max={86_400}
            label="Seconds between checks"
            description="A file is complete when two checks find it unchanged."
            maw={360}
            min={1}
            value={seconds}
            onChange={setSeconds}
          />
          <Checkbox
            label="Commit each file separately, so that a bad file does not block the others"
            checked={commitsEach}
            onChange={() => setCommitsEach(!commitsEach)}
          />
        </>
      )}
      {isComplete &&
        (preview.error ? <Problem of={preview.error} /> : preview.data && <NextTimes schedule={preview.data} />)}
      {save.error?.message !== preview.error?.message && <Problem of={save.error} />}
      <Group gap="xs">
        <Button
          color={hasWarned ? "red" : undefined}
          disabled={!isComplete}
          loading={save.isPending}
          onClick={() => save.mutate(undefined)}
        >
          {hasWarned ? "Save over theirs" : "Save the schedule"}
        </Button>
        <Button variant="default" onClick={onClose}>
          Cancel
        </Button>
      </Group>
    </Panel>
  );
}

function whenInWords({ in_words, cron, time_zone }: Api["Schedule"]): string {
  return cron ? `${in_words} (${time_zone})` : in_words;
}

function NextTimes({ schedule }: { schedule: Api["Schedule"] }) {
  const { time_zone, next_times, is_paused } = schedule;
  return (
    <div>
      <Text fw={550}>{whenInWords(schedule)}</Text>
      <List
        size="sm"
        c="dimmed"
        listStyleType="none"
        p={0}
        aria-label="Next times"
        td={is_paused ? "line-through" : undefined}
      >
        {next_times.map((at) => (
          <List.Item key={at}>{inZone(at, time_zone)}</List.Item>
        ))}
      </List>
    </div>
  );
}

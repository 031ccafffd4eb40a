import { Checkbox, SimpleGrid, Text, TextInput } from "@mantine/core";
import { useState } from "react";
import { type Api, api, body, useChange } from "../api/client";
import { ParameterFields } from "../jobs/ParameterFields";
import { useRunForm } from "../jobs/useRunForm";
import { Dialog } from "../parts/Dialog";
import { listed } from "../parts/format";
import { dayInWords } from "./days";

type Props = {
  job: Api["JobSummary"];
  today: string;
  /** With none, it asks for a first and a last day. */
  dates?: string[];
  onStarted: () => void;
  onClose: () => void;
};

export function BackfillDialog({ job, today, dates, onStarted, onClose }: Props) {
  const [range, setRange] = useState({ first: "", last: "" });
  const [onlyMissing, setOnlyMissing] = useState(true);
  const { declared, values, attempt, isReady, error } = useRunForm(job);
  const form = { ...(dates ? { dates } : range), only_missing: onlyMissing };
  const params = { path: { job: job.id } };
  const start = useChange(
    () => attempt((shown) => body(api.POST("/api/jobs/{job}/backfills", { params, body: { ...form, ...shown } }))),
    {
      inForm: true,
      onSuccess() {
        onStarted();
        onClose();
      },
    },
  );
  const dayField = (key: "first" | "last", label: string) => (
    <TextInput
      label={label}
      type="date"
      required
      withAsterisk={false}
      max={today}
      value={range[key]}
      onChange={(event) => setRange({ ...range, [key]: event.target.value })}
    />
  );
  return (
    <Dialog
      title={`Backfill ${job.name}`}
      submitLabel="Start the backfill"
      change={start}
      isDisabled={!isReady}
      warning={error?.message}
      onSubmit={() => start.mutate(undefined)}
      onClose={onClose}
    >
      {dates ? (
        <Text fw={550}>{listed(dates.map(dayInWords))}</Text>
      ) : (
        <SimpleGrid cols={2}>
          {dayField("first", "First day")}
          {dayField("last", "Last day")}
        </SimpleGrid>
      )}
      <Text c="dimmed">
        The job runs for each of its times on these days, oldest first, and halts if a run fails. Its schedule waits
        meanwhile.
      </Text>
      <Checkbox
        label="Leave out the times that have succeeded"
        checked={onlyMissing}
        onChange={() => setOnlyMissing(!onlyMissing)}
      />
      <ParameterFields {...{ declared, values }} />
    </Dialog>
  );
}

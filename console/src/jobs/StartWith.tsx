import { Button } from "@mantine/core";
import { useState } from "react";
import { useNavigate } from "react-router";
import { type Api, api, body, useChange } from "../api/client";
import { Dialog } from "../parts/Dialog";
import { useAllows } from "../projects/scope";
import { ParameterFields, RunDateField } from "./ParameterFields";
import { useRunForm } from "./useRunForm";

type Job = Api["JobSummary"];

/** Starts one run with a run date and parameters of its own. */
export function StartWith({ job }: { job: Job }) {
  const [isAsking, setIsAsking] = useState(false);
  if (!useAllows()("operate", job.owner)) return null;
  return (
    <>
      <Button variant="default" disabled={job.status === "started"} onClick={() => setIsAsking(true)}>
        Run with…
      </Button>
      {isAsking && <StartDialog job={job} onClose={() => setIsAsking(false)} />}
    </>
  );
}

function StartDialog({ job, onClose }: { job: Job; onClose: () => void }) {
  const navigate = useNavigate();
  const { declared, values, attempt, isReady, error } = useRunForm(job);
  const [day, setDay] = useState<string>();
  const params = { path: { job: job.id } };
  const start = useChange(
    () => attempt((shown) => body(api.POST("/api/jobs/{job}/runs", { params, body: { ...shown, run_date: day } }))),
    { inForm: true, onSuccess: (run) => navigate(`/runs/${run.id}`) },
  );
  return (
    <Dialog
      title={`Run ${job.name}`}
      submitLabel="Run"
      change={start}
      isDisabled={!isReady}
      warning={error?.message}
      onSubmit={() => start.mutate(undefined)}
      onClose={onClose}
    >
      <RunDateField value={day} onChange={setDay} />
      <ParameterFields {...{ declared, values }} />
    </Dialog>
  );
}

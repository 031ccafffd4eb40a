import { Select } from "@mantine/core";
import { useWorkers } from "../admin/useWorkers";
import { type Api, api, body, useChange } from "../api/client";
import { Panel } from "../parts/Panel";
import { useAllows } from "../projects/scope";

// No worker's name has a space.
const AUTOMATIC = "by its needs";
const LABELS: Record<string, string> = { [AUTOMATIC]: "Automatic", local: "Local", any: "Any worker" };

export function PlacementPanel({ job }: { job: Api["JobSummary"] }) {
  const allows = useAllows();
  const names = new Set([
    ...Object.keys(LABELS),
    ...(useWorkers().data ?? []).map(({ name }) => name),
    job.runs_on ?? AUTOMATIC,
  ]);
  const place = useChange((runs_on: string | null) => {
    const given = { runs_on, based_on: job.runs_on ?? "" };
    return body(api.PUT("/api/jobs/{job}/placement", { params: { path: { job: job.id } }, body: given }));
  });
  return (
    <Panel
      title="Where it runs"
      note="Automatic uses the server's own worker if the job uses a disk or an upload, and otherwise any worker."
      actions={
        <Select
          aria-label="Worker"
          size="xs"
          disabled={!allows("edit", job.owner)}
          data={[...names].map((value) => ({ value, label: LABELS[value] ?? value }))}
          value={job.runs_on ?? AUTOMATIC}
          onChange={(name) => place.mutate(name === AUTOMATIC ? null : name)}
        />
      }
    />
  );
}

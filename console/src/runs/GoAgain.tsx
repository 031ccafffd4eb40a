import { Button, Group, TextInput } from "@mantine/core";
import { useState } from "react";
import { useNavigate } from "react-router";
import { type Api, api, body, useChange } from "../api/client";

/** The ways on from a run that failed for its error limit, or that stopped to ask about a file. */
export function GoAgain({ run }: { run: Api["RunDetail"] }) {
  const navigate = useNavigate();
  const rejected = run.counts?.rejected ?? 0;
  const [limit, setLimit] = useState(String(run.error?.startsWith("At least") ? rejected * 10 : rejected));
  const start = useChange(
    (settings: Api["Start"]) =>
      body(api.POST("/api/jobs/{job}/runs", { params: { path: { job: run.job_id ?? "" } }, body: settings })),
    { onSuccess: (next) => navigate(`/runs/${next.id}`) },
  );
  if (run.report?.cause === "reload") {
    return (
      <Group gap="xs" mt="sm">
        {(["changed", "always", "never"] as const).map((reload) => (
          <Button key={reload} variant="default" size="xs" onClick={() => start.mutate({ reload })}>
            Run with reload {reload}
          </Button>
        ))}
      </Group>
    );
  }
  if (run.report?.cause !== "error limit") return null;
  return (
    <Group gap="xs" mt="sm" align="flex-end">
      <TextInput
        label="Error limit, for one run"
        size="xs"
        value={limit}
        onChange={(event) => setLimit(event.target.value)}
      />
      <Button size="xs" loading={start.isPending} onClick={() => start.mutate({ error_limit: limit })}>
        Run again with this limit
      </Button>
    </Group>
  );
}

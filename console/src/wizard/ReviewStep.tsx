import { Alert, Button, Checkbox, Code, Group, List } from "@mantine/core";
import { IconInfoCircle } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import { useNavigate } from "react-router";
import { api, body, useChange } from "../api/client";
import { Disclosure } from "../parts/Disclosure";
import { Facts } from "../parts/Facts";
import { capital, counted } from "../parts/format";
import { Panel } from "../parts/Panel";
import { Problem } from "../parts/Problem";
import { DryRun } from "./DryRun";
import { type Draft, finished } from "./draft";

export function ReviewStep({ draft, leaving }: { draft: Draft; leaving: ReactNode }) {
  const navigate = useNavigate();
  const [allowsCommand, setAllowsCommand] = useState(false);
  const job = finished(draft.job);
  const given = { document: job, edits: draft.edits };
  const { data: review, error } = useQuery({
    queryKey: ["preview", "review", given],
    queryFn: () => body(api.POST("/api/job-reviews", { body: given })),
    gcTime: 0,
    refetchOnWindowFocus: false,
  });
  const dryRun = useChange(() => body(api.POST("/api/dry-runs", { body: given })));
  const submit = useChange(
    (start: boolean) =>
      body(
        api.POST("/api/jobs", {
          body: { ...given, document: { ...job, name: review?.name }, start, allow_commands: allowsCommand },
        }),
      ),
    {
      onSuccess(saved) {
        draft.discard();
        navigate(`/jobs/${saved.id}`);
      },
    },
  );
  const [target] = job.target;
  const limit = job.error_limit ?? "0";
  const mapped = Object.entries(target?.mapping ?? {}).map(([name, text]) =>
    text ? `${name} = ${text}` : `${name} is not loaded`,
  );
  const disabled = !review || Boolean(job.source.command && !allowsCommand);
  return (
    <>
      <Problem of={error} />
      {review?.updates && !draft.edits && (
        <Alert color="blue" icon={<IconInfoCircle size={18} />} p="sm">
          The job <b>{review.updates}</b> has this source and target, so it will be updated. Its history and its earlier
          versions are kept.
        </Alert>
      )}
      <Panel title="Review">
        <Facts
          of={{
            Name: review?.name ?? job.name,
            ID: review && <span className="mono">{review.id}</span>,
            Owner: review?.owner,
            Source: job.source.path?.join("\n"),
            Target: `${job.target.map((each) => `${each.table}${each.create ? " (made if missing)" : ""}`).join(", ")}\nthrough ${job.database}`,
            Mode: `${capital(target?.mode ?? "insert")}${target?.match?.length ? ` on ${target.match.join(", ")}` : ""}`,
            "Error limit": limit.endsWith("%") ? `${limit} of each file` : counted(Number(limit), "row"),
            Mapping:
              [...mapped.slice(0, 6), ...(mapped.length > 6 ? [`and ${mapped.length - 6} more`] : [])].join("\n") ||
              "By name",
            Filter: target?.where,
            "Delete when": target?.delete_when,
            "SQL before": job.before,
            "SQL after": job.after,
          }}
        />
        {draft.notes.length > 0 && (
          <List size="sm" c="dimmed">
            {draft.notes.map((note) => (
              <List.Item key={note}>{note}</List.Item>
            ))}
          </List>
        )}
        {job.source.command && (
          <Checkbox
            label={`Let it run this command on the server: ${job.source.command}`}
            checked={allowsCommand}
            onChange={(event) => setAllowsCommand(event.target.checked)}
          />
        )}
        {review && (
          <Disclosure label="As YAML">
            <Code block>{review.yaml}</Code>
          </Disclosure>
        )}
      </Panel>
      {dryRun.data && <DryRun key={dryRun.data.id} id={dryRun.data.id} />}
      <Group className="wizard-footer" gap="xs">
        {leaving}
        <Button
          variant="default"
          disabled={disabled}
          loading={dryRun.isPending}
          onClick={() => dryRun.mutate(undefined)}
        >
          Dry Run
        </Button>
        <Button variant="default" disabled={disabled || submit.isPending} onClick={() => submit.mutate(false)}>
          Submit
        </Button>
        <Button disabled={disabled || submit.isPending} onClick={() => submit.mutate(true)}>
          Start Now
        </Button>
      </Group>
    </>
  );
}

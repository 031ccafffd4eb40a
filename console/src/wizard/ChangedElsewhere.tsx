import { Button, Group } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useNavigate } from "react-router";
import { type Api, api, body, kindOf } from "../api/client";
import { Problem } from "../parts/Problem";
import { type Draft, handOver } from "./draft";

/** What has become of the edited job since the edit began: it was removed, or this later version was saved. */
export type Conflict = "removed" | Api["Version"];

export function useConflict({ edits, basedOn }: Draft) {
  const { data, error, refetch } = useQuery({
    queryKey: ["preview", "latest version", edits],
    queryFn: () => body(api.GET("/api/jobs/{job}/changes", { params: { path: { job: edits ?? "" } } })),
    enabled: Boolean(edits),
    refetchInterval: 15_000,
    gcTime: 0,
  });
  const latest = data?.versions[0];
  const conflict: Conflict | undefined =
    kindOf(error) === "not_found" ? "removed" : latest?.version === basedOn ? undefined : latest;
  return { conflict, checkAgain: () => edits && void refetch() };
}

export function JobRemoved({ draft }: { draft: Pick<Draft, "job" | "yaml"> }) {
  const navigate = useNavigate();
  return (
    <Problem mild title="The job has been removed" of="Your changes are still here, and can be saved as a new job.">
      <Button size="xs" mt="xs" onClick={() => navigate(handOver(draft.job, [], draft.yaml))}>
        Continue as a new job
      </Button>
    </Problem>
  );
}

type Props = { draft: Draft; theirs: Api["Version"]; onStartOver: () => void };

export function NewerVersion({ draft, theirs, onStartOver }: Props) {
  return (
    <Problem
      mild
      title="Someone else saved first"
      of={`${theirs.author} has saved version ${theirs.version} since you opened the job. You can save over it in the last step. Theirs then stays in the history.`}
    >
      <Group gap="xs" mt="xs">
        <Button component="a" href={`/jobs/${draft.edits}?tab=versions`} target="_blank" size="xs" variant="default">
          See theirs
        </Button>
        <Button size="xs" variant="default" onClick={onStartOver}>
          Discard mine and edit theirs
        </Button>
      </Group>
    </Problem>
  );
}

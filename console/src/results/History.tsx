import { Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { type Api, api, body } from "../api/client";
import { RunTable } from "../jobs/RunTable";
import { Pending } from "../parts/Problem";

export function History({ job, latest }: { job: string; latest?: Api["RunDetail"] }) {
  const { data: runs, error } = useQuery({
    queryKey: ["runs", job, latest?.id, latest?.status],
    queryFn: () => body(api.GET("/api/jobs/{job}/runs", { params: { path: { job } } })),
  });
  if (!runs) return <Pending error={error} />;
  return runs.length ? (
    <RunTable runs={runs} dense />
  ) : (
    <Text c="dimmed" p="md">
      It has not run yet.
    </Text>
  );
}

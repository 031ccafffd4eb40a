import { useDebouncedValue } from "@mantine/hooks";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { api, body, type Load } from "../api/client";
import { useMe } from "../shell/session";
import { type Draft, hasSource, hasTarget } from "./draft";

/** Asks once typing has paused, and keeps the last answer on show meanwhile. */
function usePreview<Given, Result>(name: string, given: Given | null, ask: (given: Given) => Promise<Result>) {
  const now = JSON.stringify(given);
  const [settled] = useDebouncedValue(now, 400);
  const { data, error, isFetching } = useQuery({
    queryKey: ["preview", name, settled],
    queryFn: () => ask(JSON.parse(settled)),
    enabled: settled !== "null",
    placeholderData: keepPreviousData,
    staleTime: 30_000,
    refetchOnWindowFocus: false,
  });
  return { data: given ? data : undefined, error: given ? error : null, isBusy: isFetching || now !== settled };
}

export function useSourcePreview({ job, edits }: Draft) {
  // Only an Admin's job can fall back on the server's own keys.
  const lacksKeys = !useMe().is_admin && !job.source.connection && job.source.path?.[0]?.startsWith("s3://");
  const given = hasSource(job) && !lacksKeys ? { source: job.source, edits } : null;
  return usePreview("source", given, (wanted) => body(api.POST("/api/previews/source", { body: wanted })));
}

export function useCatalog({ job, edits }: Draft) {
  const given = job.database ? { database: job.database, edits } : null;
  return usePreview("catalog", given, (wanted) => body(api.POST("/api/previews/catalog", { body: wanted })));
}

export function useMappingPreview(document: Load, edits: string | undefined, isWanted: boolean) {
  const given = isWanted && hasSource(document) && hasTarget(document) ? { document, edits } : null;
  return usePreview("mapping", given, (wanted) => body(api.POST("/api/previews/mapping", { body: wanted })));
}

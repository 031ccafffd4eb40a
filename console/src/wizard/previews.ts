import { api, body, type Load } from "../api/client";
import { usePreview } from "../api/usePreview";
import { useMe } from "../shell/session";
import { type Draft, hasSource, hasTarget } from "./draft";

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

import { useQuery } from "@tanstack/react-query";
import { api, body } from "../api/client";

/** Kept up to date until the run is over. */
export function useRun(run: string | undefined) {
  return useQuery({
    queryKey: ["run", run],
    queryFn: () => body(api.GET("/api/runs/{run}", { params: { path: { run: run ?? "" } } })),
    enabled: Boolean(run),
    refetchInterval: ({ state }) => (state.data && !state.data.finished_at ? 400 : false),
  });
}

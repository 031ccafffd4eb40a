import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { type Api, api, body, kindOf } from "../api/client";
import { ordered } from "../api/ordered";
import { useParameterValues } from "./ParameterFields";

type Shown = { version: number; parameters: Record<string, string> };

/**
 * The parameters of a form that starts a saved job. The form stays with the version that it opened on.
 *
 * `attempt` gives a request that version and the typed values. If the server refuses it as stale, the form moves to the
 * latest version and says so.
 */
export function useRunForm(job: Api["JobSummary"]) {
  const [version, setVersion] = useState(job.version);
  const path = { job: job.id };
  const { data, error } = useQuery({
    queryKey: ["document", job.id, version],
    queryFn: () => body(api.GET("/api/jobs/{job}/document", { params: { path, query: { version } } })),
  });
  const [declared, values] = [data?.parameters ?? {}, useParameterValues()];

  async function attempt<Result>(start: (shown: Shown) => Promise<Result>): Promise<Result> {
    const parameters = ordered(Object.entries(values.given).filter(([name]) => name in declared));
    try {
      return await start({ version, parameters });
    } catch (refusal) {
      if (kindOf(refusal as Error) !== "stale_version") throw refusal;
      const latest = await body(api.GET("/api/jobs/{job}", { params: { path } }));
      setVersion(latest.version);
      throw new Error(
        `Someone has saved ${latest.name} since you opened this form, so nothing was started. The form is now for version ${latest.version}. Check it, and try again.`,
      );
    }
  }

  return { declared, values, attempt, isReady: Boolean(data), error: data ? null : error };
}

/** The wizard edits the job's own document, so whatever it has no field for is kept as it is. */

import { useEffect, useState } from "react";
import type { Api, Load } from "../api/client";

export type Source = Api["Source"];
export type Target = Api["Target"];

export type Draft = {
  job: Load;
  target: Target;
  /** What reading an uploaded file had to say. */
  notes: string[];
  /** The ID of the job that is being edited. */
  edits?: string;
  owner: string;
  setJob: (changes: Partial<Load>) => void;
  setSource: (changes: Partial<Source>) => void;
  setTarget: (changes: Partial<Target>) => void;
  discard: () => void;
};

export const BLANK: Load = { source: { path: [] }, target: [{ table: "" }] };

// A document holds no secret, so it may wait out a reload in the tab's storage.
function storageKey(of: string): string {
  return `loadstone draft ${of}`;
}

export function handOver(document: Load, notes: string[]) {
  sessionStorage.setItem(storageKey("new"), JSON.stringify({ job: document, notes }));
}

export function useDraft(saved: Load, owner: string, existing?: Api["JobSummary"]): Draft {
  const key = storageKey(existing ? `${existing.id} ${existing.version}` : "new");
  const [state, setState] = useState<{ job: Load; notes: string[] }>(
    () => JSON.parse(sessionStorage.getItem(key) ?? "null") ?? { job: saved, notes: [] },
  );
  useEffect(() => sessionStorage.setItem(key, JSON.stringify(state)), [key, state]);
  const change = (how: (job: Load) => Partial<Load>) =>
    setState((now) => ({ ...now, job: { ...now.job, ...how(now.job) } }));
  return {
    ...state,
    target: state.job.target[0] as Target,
    edits: existing?.id,
    owner,
    setJob: (changes) => change(() => changes),
    setSource: (changes) => change((job) => ({ source: { ...job.source, ...changes } })),
    setTarget: (changes) =>
      change(({ target }) => ({ target: target.map((each, index) => (index ? each : { ...each, ...changes })) })),
    discard: () => sessionStorage.removeItem(key),
  };
}

export function isKeyed(target: Target): boolean {
  return target.mode === "update" || target.mode === "merge";
}

/** Less the settings of other modes, which the draft keeps in case the user changes back. */
export function finished(job: Load): Load {
  const target = job.target.map((each) => {
    const { order_by, update_columns, update_when, delete_when, match, ...common } = each;
    if (!isKeyed(each)) return each.create ? { ...common, match } : common;
    return each.mode === "merge" ? each : { ...each, delete_when: undefined };
  });
  return { ...job, target };
}

export function hasSource({ source }: Load): boolean {
  return Boolean(source.command || source.path?.length);
}

export function hasTarget(job: Load): boolean {
  return Boolean(job.database) && /[^.]$/.test(job.target[0]?.table ?? "");
}

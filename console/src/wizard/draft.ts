/** The wizard edits the job's own document, so whatever it has no field for is kept as it is. */

import { useEffect, useRef, useState } from "react";
import type { Api, Load } from "../api/client";
import { isSame, ordered, parseJson } from "../api/ordered";
import type { Revisions } from "../api/useUploadRevisions";
import { RUN_DATE_NAMES } from "../jobs/ParameterFields";
import type { Base } from "../jobs/useSubmissions";

// Taken from the load, since the generated names of its parts change with the routes that use them.
export type Source = Load["source"];
export type Target = Load["target"][number];

type Stored = {
  job: Load;
  /** Notes from the import of a job file. */
  notes: string[];
  /** The imported file's text or the saved job's, for its comments. */
  yaml?: string;
  /** The saved version that the edit began from. */
  basedOn?: Base;
  /** The source's uploads as they were when the user chose them, or last accepted a change of them. */
  uploads?: Revisions;
  /** For previews and dry runs. */
  runDate?: string;
};

export type Draft = Stored & {
  /** The table that steps 3 and 4 show, and its place among the job's tables. */
  target: Target;
  targetIndex: number;
  /** It was left unsaved earlier in this tab. */
  isRestored: boolean;
  /** The ID of the job that is being edited. */
  edits?: string;
  owner: string;
  setJob: (changes: Partial<Load>) => void;
  setSource: (changes: Partial<Source>) => void;
  setTarget: (changes: Partial<Target>) => void;
  selectTarget: (index: number) => void;
  setRunDate: (day?: string) => void;
  setBase: (base: Base) => void;
  setUploads: (uploads?: Revisions) => void;
  discard: () => void;
};

export const BLANK: Load = { source: { path: [] }, target: [{ table: "" }] };

// A document holds no secret, so it may outlast a reload in the tab's storage.
function storageKey(name: string): string {
  return `loadstone draft ${name}`;
}

export function storedDraft(name: string): Stored | null {
  return parseJson(sessionStorage.getItem(storageKey(name)) ?? "null");
}

export function discardDraft(name: string) {
  sessionStorage.removeItem(storageKey(name));
}

/** Returns the address that reviews the document as a new job. A blank wizard has a draft of its own. */
export function handOver(job: Load, notes: string[], yaml?: string, uploads?: Revisions): string {
  sessionStorage.setItem(storageKey("imported"), JSON.stringify({ job, notes, yaml, uploads }));
  return "/create?draft=imported&step=5";
}

export function useDraft(name: string, saved: Load, owner: string, existing?: Api["JobSummary"], yaml?: string): Draft {
  const key = storageKey(name);
  const [restored] = useState(() => storedDraft(name));
  const [state, setState] = useState<Stored>(restored ?? { job: saved, notes: [], yaml, basedOn: existing });
  const [selected, selectTarget] = useState(0);
  // A save changes the state just before it discards the draft, which must not then be stored again.
  const isDiscarded = useRef(false);
  useEffect(() => {
    if (isDiscarded.current || isSame(state.job, saved)) sessionStorage.removeItem(key);
    else sessionStorage.setItem(key, JSON.stringify(state));
  }, [key, state, saved]);
  const change = (how: (job: Load) => Partial<Load>) =>
    setState((now) => ({ ...now, job: { ...now.job, ...how(now.job) } }));
  const targetIndex = Math.min(selected, state.job.target.length - 1);
  return {
    ...state,
    target: state.job.target[targetIndex] as Target,
    targetIndex,
    isRestored: Boolean(restored) && name !== "imported",
    edits: existing?.id,
    owner,
    setJob: (changes) => change(() => changes),
    setSource: (changes) => change((job) => ({ source: { ...job.source, ...changes } })),
    setTarget: (changes) =>
      change(({ target }) => ({
        target: target.map((each, index) => (index === targetIndex ? { ...each, ...changes } : each)),
      })),
    selectTarget,
    setRunDate: (runDate) => setState((now) => ({ ...now, runDate })),
    setUploads: (uploads) => setState((now) => ({ ...now, uploads })),
    setBase: (basedOn) => setState((now) => ({ ...now, basedOn })),
    discard() {
      isDiscarded.current = true;
      discardDraft(name);
    },
  };
}

type Mode = NonNullable<Target["mode"]>;

const KEYED: Mode[] = ["update", "merge", "history"];
// The settings that only some modes use.
const MODES_OF: Partial<Record<keyof Target, Mode[]>> = {
  match: KEYED,
  order_by: KEYED,
  file_order: KEYED,
  repeated_hour: KEYED,
  update_columns: KEYED,
  update_when: KEYED,
  delete_when: ["merge", "history"],
  delete_missing: ["merge", "history"],
  max_missing: ["merge", "history"],
  insert_null_keys: ["merge"],
  replace_by: ["replace"],
  replace_where: ["replace"],
  combine_files: ["replace", "merge", "history"],
  track_columns: ["history"],
  valid_from: ["history"],
  valid_to: ["history"],
  current_flag: ["history"],
  as_of: ["history"],
};

export function isKeyed(target: Target): boolean {
  return KEYED.includes(target.mode ?? "insert");
}

export function usesSetting(target: Target, key: keyof Target): boolean {
  if (key === "match" && target.create) return true;
  if (key === "max_missing" && !target.delete_missing) return false;
  const replacesPart = target.replace_by?.length || target.replace_where;
  if (key === "combine_files" && !(target.mode === "replace" ? replacesPart : target.delete_missing)) return false;
  return MODES_OF[key]?.includes(target.mode ?? "insert") ?? true;
}

/** The document to send. It lacks the settings of other modes, which the draft keeps in case the user changes back. */
export function asDocument(job: Load): Load {
  const target = job.target.map((each) => {
    const used = Object.entries(each).filter(([key]) => usesSetting(each, key as keyof Target));
    return { ...(Object.fromEntries(used) as Target), check: each.check?.filter((text) => text.trim()) };
  });
  const parameters = parametersOf(job);
  return { ...job, parameters, target, error_limit: job.error_limit?.replace("%", "") ? job.error_limit : undefined };
}

/** The parameters that the job's texts refer to. A command's are the shell's to fill. */
export function namesIn(job: Partial<Load>): string[] {
  const text = JSON.stringify({ ...job, source: { ...job.source, command: null } });
  return [...text.matchAll(/(?<!\$)\$\{(?:(RUN_DATE)[-+:][^{}]*|([A-Za-z_][\w.]*))\}/g)].map(
    (match) => match[1] ?? match[2] ?? "",
  );
}

/** Those that it declares, and with no default those that have only been typed into it. */
export function parametersOf(job: Partial<Load>): Record<string, string | null> {
  const declared = job.parameters ?? {};
  const typed = namesIn(job).filter((name) => !(name in declared) && !RUN_DATE_NAMES.includes(name));
  return ordered([...Object.entries(declared), ...[...new Set(typed)].map((name): [string, null] => [name, null])]);
}

export function hasSource({ source }: Load): boolean {
  return Boolean(source.command || source.path?.length || (source.database && (source.table || source.query)));
}

export function hasTarget(job: Load): boolean {
  return Boolean(job.database) && job.target.every(({ table }) => /[^.]$/.test(table));
}

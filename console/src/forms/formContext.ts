import { createContext, useContext } from "react";
import type { Api } from "../api/client";
import type { Graph } from "../canvas/graph";

/** What a form can offer choices from. */
export type FormScope = {
  graph: Graph;
  /** The ID of the job, once it is saved. */
  edits?: string;
  owner: string;
  /** The user's role lets them look at the job, and not change or preview it. */
  isReadOnly?: boolean;
  /** For a step's form: its name in the graph, and what is known of its columns. */
  step?: string;
  plan?: Api["StepPlan"];
};

export const FormContext = createContext<FormScope>(undefined as never);

export const useIsReadOnly = () => useContext(FormContext).isReadOnly;

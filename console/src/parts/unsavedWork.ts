/** Lets a dialog or a page know that something inside it would be lost if it closed. */

import { createContext, useContext, useEffect, useReducer } from "react";

export const UnsavedWorkContext = createContext<(change: number) => void>(() => {});

/** Whether anything inside reports unsaved work, and the value for the context around it. */
export function useUnsavedWorkInside() {
  const [count, add] = useReducer((sum: number, change: number) => sum + change, 0);
  return [count > 0, add] as const;
}

export function useReportUnsavedWork(hasWork: boolean) {
  const add = useContext(UnsavedWorkContext);
  useEffect(() => {
    if (!hasWork) return;
    add(1);
    return () => add(-1);
  }, [hasWork, add]);
}

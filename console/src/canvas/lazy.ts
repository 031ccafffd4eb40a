/** The canvas is the largest part of the console, and is fetched only by those who open it. */

import { lazy } from "react";

export const EditorPage = lazy(async () => ({ default: (await import("./EditorPage")).EditorPage }));
export const PastRun = lazy(async () => ({ default: (await import("./PastRun")).PastRun }));

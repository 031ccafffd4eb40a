import { useReactFlow } from "@xyflow/react";
import { type Dispatch, type SetStateAction, useCallback } from "react";
import {
  freeName,
  type Graph,
  NOTHING,
  type Point,
  partOf,
  type Selection,
  withHop,
  without,
  withPart,
  withStep,
} from "./graph";
import { arranged, freePlace, STRIDE } from "./layout";
import type { StepType } from "./stepTypes";
import { FIT } from "./useFitted";

type Given = {
  graph: Graph;
  change: (how: (graph: Graph) => Graph) => void;
  chosen: Selection;
  setChosen: Dispatch<SetStateAction<Selection>>;
  types: StepType[];
  outlets: Record<string, string[]>;
};

// Shared by this browser's tabs. A document holds no secret.
const clipboardKey = (graph: Graph) => `loadstone clipboard ${graph.kind}`;

/** The edits that act on what is chosen. One that cannot act just now is undefined. */
export function useEdits({ graph, change, chosen, setChosen, types, outlets }: Given) {
  const flow = useReactFlow();
  const hasChoice = Object.values(chosen).some((items) => items.length);

  const middle = useCallback((): Point => {
    const box = document.querySelector(".react-flow")?.getBoundingClientRect() ?? new DOMRect();
    const { x, y } = flow.screenToFlowPosition({ x: box.x + box.width / 5, y: box.y + box.height / 3 });
    return [Math.round(x), Math.round(y)];
  }, [flow]);

  /** With no place, it follows the step that is chosen, and gets a hop from it. */
  function add(type: string, at?: Point) {
    const name = freeName(graph, types.find((each) => each.type === type)?.title ?? type);
    const after = at || chosen.steps.length !== 1 ? undefined : chosen.steps[0];
    const from = after ? graph.layout?.[after] : undefined;
    const added = withStep(
      graph,
      { name, type },
      at ?? freePlace(graph, from ? [from[0] + STRIDE, from[1]] : middle()),
    );
    change(() => (after ? withHop(added, after, name, outlets[after]) : added));
    setChosen({ ...NOTHING, steps: [name] });
    if (!at && after) setTimeout(() => flow.fitView({ ...FIT, maxZoom: flow.getZoom() }), 50);
  }

  function remove() {
    change((now) => without(now, chosen));
    setChosen(NOTHING);
  }

  const copy = () => localStorage.setItem(clipboardKey(graph), JSON.stringify(partOf(graph, chosen)));
  const connect = (from: string, to: string) => change((now) => withHop(now, from, to, outlets[from]));
  const [first, second] = chosen.steps;

  return {
    add,
    middle,
    connect,
    connectChosen: first && second && chosen.steps.length === 2 ? () => connect(first, second) : undefined,
    remove: hasChoice ? remove : undefined,
    copy: hasChoice ? copy : undefined,
    cut: hasChoice
      ? () => {
          copy();
          remove();
        }
      : undefined,
    paste() {
      const [whole, added] = withPart(graph, JSON.parse(localStorage.getItem(clipboardKey(graph)) ?? "{}"));
      if (!added.steps.length && !added.notes.length) return;
      change(() => whole);
      setChosen(added);
      // So that the next paste goes aside from this one.
      localStorage.setItem(clipboardKey(graph), JSON.stringify(partOf(whole, added)));
    },
    chooseAll: () =>
      setChosen({
        hops: [],
        steps: (graph.steps ?? []).map(({ name }) => name),
        notes: [...(graph.notes ?? []).keys()],
      }),
    arrange() {
      change(arranged);
      setTimeout(() => flow.fitView(FIT), 50);
    },
  };
}

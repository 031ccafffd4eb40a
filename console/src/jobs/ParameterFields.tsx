import { TextInput } from "@mantine/core";
import { useState } from "react";
import { ordered, withKey } from "../api/ordered";

/** By name, with their defaults. */
type Declared = Record<string, string | null>;

/** Every run has these. */
export const RUN_DATE_NAMES = ["RUN_DATE", "RUN_TIME"];

/** What is typed for one run. `given` lacks those that are left empty, which keep their defaults. */
export function useParameterValues() {
  const [typed, setTyped] = useState(ordered<string>([]));
  const given = ordered(Object.entries(typed).filter(([, value]) => value));
  return { typed, given, set: (name: string, value: string) => setTyped(withKey(typed, name, value)) };
}

type Props = { declared: Declared; values: ReturnType<typeof useParameterValues> };

export function ParameterFields({ declared, values }: Props) {
  return Object.entries(declared).map(([name, fallback]) => (
    <TextInput
      key={name}
      label={name}
      placeholder={fallback ?? undefined}
      required={fallback === null && !RUN_DATE_NAMES.includes(name)}
      value={values.typed[name] ?? ""}
      onChange={(event) => values.set(name, event.target.value)}
    />
  ));
}

export function RunDateField({ value, onChange }: { value?: string; onChange: (day: string | undefined) => void }) {
  return (
    <TextInput
      label="Run date"
      description="The day that RUN_DATE stands for. Default: today."
      type="date"
      value={value ?? ""}
      onChange={(event) => onChange(event.target.value || undefined)}
    />
  );
}

/** Fields that hold several texts. */

import { TagsInput } from "@mantine/core";
import { useState } from "react";
import { Add } from "./FieldTable";
import { useIsReadOnly } from "./formContext";
import { Scalar } from "./Scalar";
import { asList, asText, type FieldProps, helpOf } from "./schema";
import { useChoices } from "./useChoices";

export function TagsField({ label, schema, value, onChange, isRequired }: FieldProps) {
  return (
    <TagsInput
      label={label}
      aria-label={label}
      description={helpOf(schema)}
      withAsterisk={isRequired}
      data={useChoices(schema.pick)}
      readOnly={useIsReadOnly()}
      splitChars={[]}
      value={asList(value).map(asText)}
      onChange={(items) => onChange(items.length ? items : undefined)}
    />
  );
}

export function PathsField(props: FieldProps) {
  const { label, schema, value, onChange } = props;
  // An emptied field keeps its place, or the next path would move under the cursor.
  const [typed, setTyped] = useState<{ paths: unknown[]; value: unknown }>();
  const paths = typed && typed.value === value ? typed.paths : asList(value).length ? asList(value) : [undefined];
  const own = { ...schema, type: "string", default: undefined };

  function set(all: unknown[]) {
    const filled = all.filter(Boolean);
    const next = filled.length > 1 ? filled : filled[0];
    setTyped({ paths: all, value: next });
    onChange(next);
  }

  return (
    <div>
      {paths.map((path, index) => (
        <Scalar
          {...props}
          // biome-ignore lint/suspicious/noArrayIndexKey: a path has no identity but its place
          key={index}
          label={index ? `${label} ${index + 1}` : label}
          schema={index < paths.length - 1 ? { ...own, description: undefined } : own}
          value={path}
          onChange={(changed) => set(paths.with(index, changed))}
        />
      ))}
      {Boolean(paths.at(-1)) && <Add label="Another" of={label} onClick={() => set([...paths, ""])} />}
    </div>
  );
}

/** Fields that hold several values. */

import { ActionIcon, Fieldset, Popover, TagsInput } from "@mantine/core";
import { IconDots } from "@tabler/icons-react";
import { useState } from "react";
import { withKey } from "../api/ordered";
import type { Settings } from "../canvas/graph";
import { Field, Fields } from "./Fields";
import { Add, FieldTable } from "./FieldTable";
import { useIsReadOnly } from "./formContext";
import { Scalar } from "./Scalar";
import { asList, asObject, asText, type FieldProps, helpOf, labelOf } from "./schema";
import { useChoices } from "./useChoices";

// A list's items get a form each, and not a row, if they have more settings than this, or more usual ones.
const MAX_ROW_FIELDS = 15;
const MAX_USUAL_ROW_FIELDS = 8;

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

export function ListField(props: FieldProps) {
  const { label, schema, value, onChange } = props;
  const item = schema.items ?? {};
  const [items, properties] = [asList(value), Object.entries(item.properties ?? {})];
  const set = (all: unknown[]) => onChange(all.length ? all : undefined);
  const at = (index: number) => ({
    value: asObject(items[index], item),
    onChange: (changed: Settings) => set(items.toSpliced(index, 1, changed)),
  });
  const usual = properties.filter(([, each]) => !each.rare);
  if (properties.length > MAX_ROW_FIELDS || usual.length > MAX_USUAL_ROW_FIELDS) {
    return (items.length ? items : [{}]).map((_, index) => (
      // biome-ignore lint/suspicious/noArrayIndexKey: an item has no identity but its place
      <Fieldset key={index} legend={label} pt={4}>
        <Fields schema={item} {...at(index)} />
      </Fieldset>
    ));
  }
  const rare = Object.fromEntries(
    properties.flatMap(([key, each]) => (each.rare ? [[key, { ...each, rare: false }]] : [])),
  );
  const row = (index: number) => {
    const own = at(index);
    return [
      ...usual.map(([key, each]) => (
        <Field
          key={key}
          isCell
          label={`${label} ${index + 1} ${labelOf(key).toLowerCase()}`}
          schema={each}
          value={own.value[key]}
          onChange={(changed) => own.onChange(withKey(own.value, key, changed))}
        />
      )),
      Object.keys(rare).length > 0 && (
        <Popover key="more" width={420} position="bottom-end" shadow="md" withinPortal={false} floatingStrategy="fixed">
          <Popover.Target>
            <ActionIcon
              variant={Object.keys(rare).some((key) => key in own.value) ? "light" : "subtle"}
              aria-label={`More of ${label} ${index + 1}`}
            >
              <IconDots size={15} />
            </ActionIcon>
          </Popover.Target>
          <Popover.Dropdown>
            <Fields schema={{ properties: rare }} {...own} />
          </Popover.Dropdown>
        </Popover>
      ),
    ];
  };
  const headings = usual.map(([key, each]) => ({
    text: labelOf(key),
    help: helpOf(each),
    width: each.type === "boolean" ? "auto" : each.pick === "expression" ? "2.4fr" : "1fr",
  }));
  const extra = Object.keys(rare).length ? [{ text: "", width: "auto" }] : [];
  return <FieldTable {...props} headings={[...headings, ...extra]} items={items} blank={{}} row={row} onItems={set} />;
}

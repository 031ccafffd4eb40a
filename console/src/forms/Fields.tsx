import { Fieldset, Stack } from "@mantine/core";
import type { Settings } from "../canvas/graph";
import { Disclosure } from "../parts/Disclosure";
import { GridField, ListField, MapField, PathsField, TagsField } from "./Collections";
import { ConditionField } from "./ConditionField";
import { Scalar } from "./Scalar";
import { asObject, type FieldProps, labelOf, type Schema, withKey } from "./schema";

type Props = { schema: Schema; value: Settings; onChange: (value: Settings) => void };

/** A form for an object. A setting that is not touched stays exactly as it was written. */
export function Fields({ schema, value, onChange }: Props) {
  const keys = Object.keys(schema.properties ?? {});
  const rare = keys.filter((key) => schema.properties?.[key]?.rare);
  const inUse = rare.filter((key) => value[key] !== undefined).length;
  const fields = (own: string[]) =>
    own.map((key) => (
      <Field
        key={key}
        label={labelOf(key)}
        schema={schema.properties?.[key] ?? {}}
        value={value[key]}
        onChange={(changed) => onChange(withKey(value, key, changed))}
        isRequired={schema.required?.includes(key)}
        beside={[key, value]}
      />
    ));
  return (
    <Stack gap="sm">
      {fields(keys.filter((key) => !rare.includes(key)))}
      {rare.length > 0 && (
        <Disclosure label={`More settings${inUse ? ` (${inUse} in use)` : ""}`}>
          <Stack gap="sm">{fields(rare)}</Stack>
        </Disclosure>
      )}
    </Stack>
  );
}

export function Field(props: FieldProps) {
  const { label, schema, value, onChange } = props;
  if (schema.properties) {
    return (
      <Fieldset legend={label} pt={4}>
        <Fields
          schema={schema}
          value={asObject(value, schema)}
          onChange={(changed) => onChange(Object.keys(changed).length ? changed : undefined)}
        />
      </Fieldset>
    );
  }
  if (schema.type === "object") return <MapField {...props} />;
  if (schema.pick === "condition") return <ConditionField {...props} />;
  if (schema.type !== "array") return <Scalar {...props} />;
  if (schema.items?.properties) return <ListField {...props} />;
  if (schema.pick === "grid") return <GridField {...props} />;
  return ["file", "folder", "table"].includes(schema.pick ?? "") ? <PathsField {...props} /> : <TagsField {...props} />;
}

import { ActionIcon, Group, SegmentedControl, Select, Stack, TextInput } from "@mantine/core";
import { IconX } from "@tabler/icons-react";
import { useContext, useState } from "react";
import { asSql, type Condition, fromSql, lacksColumn, OPERATORS, type Test, takesValue } from "./condition";
import { Add } from "./FieldTable";
import { FormContext } from "./formContext";
import { Scalar } from "./Scalar";
import { asText, type FieldProps } from "./schema";

const BLANK: Test = { column: "", operator: "=", value: "" };

/** The builder and the SQL below it edit the same condition. */
export function ConditionField(props: FieldProps) {
  const { plan, isReadOnly } = useContext(FormContext);
  const sql = asText(props.value);
  const [built, setBuilt] = useState<{ condition: Condition; sql: string }>();
  const read = built?.sql === sql ? built.condition : fromSql(sql);
  const condition = read && (read.tests.length ? read : { ...read, tests: [BLANK] });
  const typeOf = (column: string) => plan?.inputs?.find(({ name }) => name === column)?.type ?? "";
  const isNumeric = (column: string) => /^(bigint|numeric|double precision|real)$/.test(typeOf(column));

  function set(changes: Partial<Condition>) {
    const changed = { ...(condition as Condition), ...changes };
    setBuilt({ condition: changed, sql: asSql(changed, isNumeric) });
    props.onChange(asSql(changed, isNumeric) || undefined);
  }

  return (
    <Stack gap={6}>
      {!isReadOnly &&
        condition?.tests.map((test, index, tests) => {
          const change = (changes: Partial<Test>) => set({ tests: tests.with(index, { ...test, ...changes }) });
          return (
            // biome-ignore lint/suspicious/noArrayIndexKey: a test has no identity but its place
            <Group key={index} gap={6} wrap="nowrap" align="flex-start" grow preventGrowOverflow={false}>
              <Scalar
                isCell
                label={`Test ${index + 1} column`}
                schema={{ pick: "column", default: "Column" }}
                value={test.column}
                error={lacksColumn(test) ? "Choose a column, or remove this test." : undefined}
                onChange={(column) => change({ column: asText(column) })}
              />
              <Select
                size="xs"
                aria-label={`Test ${index + 1} operator`}
                data={Object.entries(OPERATORS).map(([value, label]) => ({ value, label }))}
                value={test.operator}
                onChange={(operator) => change({ operator: operator ?? "=" })}
              />
              <TextInput
                size="xs"
                aria-label={`Test ${index + 1} value`}
                placeholder="Value"
                disabled={!takesValue(test)}
                value={test.value}
                onChange={(event) => change({ value: event.target.value })}
              />
              <ActionIcon
                variant="subtle"
                color="gray"
                flex="none"
                aria-label={`Remove test ${index + 1}`}
                onClick={() => set({ tests: tests.toSpliced(index, 1) })}
              >
                <IconX size={14} />
              </ActionIcon>
            </Group>
          );
        })}
      {!isReadOnly && condition && (
        <Group gap="xs">
          <Add label="Add a test" of="the tests" onClick={() => set({ tests: [...condition.tests, BLANK] })} />
          {condition.tests.length > 1 && (
            <SegmentedControl
              size="xs"
              data={[
                { value: "AND", label: "All must hold" },
                { value: "OR", label: "Any must hold" },
              ]}
              value={condition.joiner}
              onChange={(joiner) => set({ joiner: joiner as "AND" })}
            />
          )}
        </Group>
      )}
      <Scalar {...props} schema={{ ...props.schema, pick: "expression" }} />
    </Stack>
  );
}

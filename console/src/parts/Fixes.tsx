import { Button, Group, Stack, Text, TextInput } from "@mantine/core";
import { useState } from "react";
import type { Api } from "../api/client";
import { CHOICES } from "./choices";
import { capital } from "./format";

export type Fix = Api["Fix"];
export type FixValue = string | boolean;
export type FixAction = { label: string; apply: (value: FixValue) => void; isPending?: boolean };
/** The buttons that a page has for a fix. With none, the fix is shown as advice. */
export type FixActions = (fix: Fix) => FixAction[];

// Where a setting's field is not labelled with its key.
const LABELS: Record<string, string> = {
  allow_empty: "Let the table be left empty",
  allow_missing: "Columns that a file may lack",
  allow_nothing: "Succeed if there is no file",
  combine_files: "The files are parts of one input",
  comment: "Comment lines start with",
  count_offset: "Other lines in the footer's count",
  create: "Create the table if it is missing",
  decimal: "Decimal mark",
  fill_merged: "Merged cells to fill down",
  flatten: "Make columns of nested objects",
  delete_missing: "Delete missing rows",
  footer: "Footer rows",
  format: "File type",
  ignore: "Input columns to leave out",
  keep_undo: "Keep undo data for",
  lineage: "Keep lineage, so that loads can be traced and undone",
  match: "Match columns",
  max_missing: "Most rows to remove",
  mixed_currencies: "Columns that may mix currencies",
  null: "Null text",
  order_by: "Order columns",
  percent: "Percentages",
  quoted_empty: "Quoted empty fields",
  quotes_anywhere: "Quotes count anywhere in a field",
  records: "Path of the records",
  repeated_hour: "A key twice in the repeated hour",
  replace_by: "Replace by columns",
  rounding: "Reject a value that its column would round or cut",
  same_content: "Content that was loaded under another name",
  serve_certificates: "Certificates for gpfdists",
  serve_fallback: "Go through the coordinator if the segments cannot read the rows",
  serve_unencrypted: "Serve in the clear although the database link is encrypted",
  sheet: "Sheets",
  skip_after_header: "Lines to skip below the header",
  sheet_column: "Column for the sheet's name",
  skip: "Lines to skip",
  unnest: "Nested list to load as rows",
  track_columns: "Tracked columns",
  update_when: "Update only when",
};

export function labelOf(key: string): string {
  return LABELS[key] ?? capital(key.replaceAll("_", " "));
}

export function settingInWords(key: string, value: FixValue): string {
  const choice = CHOICES[key]?.[String(value)];
  if (choice) return `${labelOf(key)}: ${choice}`;
  return value === true ? labelOf(key) : `${labelOf(key)}: ${value === false ? "no" : value}`;
}

type Props = { of: Fix[]; actions?: FixActions; suggestions?: Record<string, string> };

/** The settings that would fix an error: each with a field if it needs a value, and a button that applies it. */
export function Fixes({ of, actions, suggestions }: Props) {
  const shown = of
    .map((fix) => ({ fix, buttons: actions?.(fix) ?? [] }))
    .filter(({ fix, buttons }) => buttons.length > 0 || !fix.is_command_option);
  if (!shown.length) return null;
  return (
    <Stack gap={6} mt="xs">
      {shown.map(({ fix, buttons }) => (
        <FixRow
          key={`${fix.key} ${fix.value} ${fix.effect}`}
          {...{ fix, buttons }}
          suggestion={suggestions?.[fix.key]}
        />
      ))}
    </Stack>
  );
}

function FixRow({ fix, buttons, suggestion }: { fix: Fix; buttons: FixAction[]; suggestion?: string }) {
  const [typed, setTyped] = useState(suggestion ?? "");
  const title = fix.value == null ? labelOf(fix.key) : settingInWords(fix.key, fix.value);
  const value = fix.value ?? typed.trim();
  return (
    <Group role="group" aria-label={title} className="fix" gap="xs">
      <div className="as-written">
        <Text fw={600}>{title}</Text>
        <Text c="dimmed">{capital(fix.effect)}</Text>
      </div>
      {fix.value == null && buttons.length > 0 && (
        <TextInput
          aria-label={`New value of ${title}`}
          size="xs"
          w={150}
          placeholder={fix.placeholder}
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
          onKeyDown={(event) => {
            if (event.key !== "Enter") return;
            // It may stand in a form that has another purpose.
            event.preventDefault();
            if (value !== "") buttons[0]?.apply(value);
          }}
        />
      )}
      {buttons.map(({ label, apply, isPending }, index) => (
        <Button
          key={label}
          size="xs"
          variant={index ? "default" : "filled"}
          disabled={value === "" && fix.value == null}
          loading={isPending}
          onClick={() => apply(value)}
        >
          {label}
        </Button>
      ))}
    </Group>
  );
}

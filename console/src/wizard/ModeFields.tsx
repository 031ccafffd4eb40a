import { Checkbox, MultiSelect, Radio, Select, SimpleGrid, Text, TextInput } from "@mantine/core";
import { CHOICES, optionsOf } from "../parts/choices";
import { labelOf } from "../parts/Fixes";
import { Panel } from "../parts/Panel";
import { type Draft, isKeyed, type Target, usesSetting } from "./draft";
import { useMappingPreview } from "./previews";

const MODES = {
  insert: ["Insert", "Add every row."],
  replace: ["Replace", "Swap the table's rows for these."],
  update: ["Update", "Change the rows that match."],
  merge: ["Merge", "Update those, and insert the new."],
  history: ["History", "Keep every version of a row."],
};
const CONDITION = "SQL. ext is the input row, and into_table the stored one.";

type ColumnsKey = "match" | "update_columns" | "order_by" | "replace_by" | "track_columns";
type TextKey =
  | "update_when"
  | "delete_when"
  | "replace_where"
  | "valid_from"
  | "valid_to"
  | "current_flag"
  | "as_of"
  | "max_missing";

/** The mode, with the fields of only the settings that it uses. */
export function ModeFields({ draft, isShown }: { draft: Draft; isShown: boolean }) {
  const { target, setTarget } = draft;
  const hasFields = isKeyed(target) || target.mode === "replace" || Boolean(target.create);
  const unmapped = { table: target.table, create: target.create };
  const columns = useMappingPreview(draft, unmapped, isShown && hasFields).data?.columns ?? [];
  const key = columns.filter((column) => column.is_key).map((column) => column.name);

  function choice(name: ColumnsKey, placeholder: string, description: string, disabled = false) {
    if (!usesSetting(target, name)) return null;
    const value = target[name] ?? [];
    const data = [...new Set([...columns.map((column) => column.name), ...value])];
    return (
      <MultiSelect
        {...{ description, data, value, disabled }}
        label={labelOf(name)}
        placeholder={value.length ? "" : placeholder}
        searchable
        onChange={(names) => setTarget({ [name]: names })}
      />
    );
  }
  function text(name: TextKey, placeholder: string, description: string, disabled = false) {
    if (!usesSetting(target, name)) return null;
    return (
      <TextInput
        {...{ placeholder, description, disabled }}
        label={labelOf(name)}
        classNames={{ input: "mono" }}
        value={target[name] ?? ""}
        onChange={(event) => setTarget({ [name]: event.target.value || undefined })}
      />
    );
  }
  function answer(name: "file_order" | "repeated_hour", description: string) {
    if (!usesSetting(target, name)) return null;
    return (
      <Select
        label={labelOf(name)}
        description={description}
        data={optionsOf(CHOICES[name] ?? {})}
        value={target[name] ?? "ask"}
        onChange={(value) => setTarget({ [name]: value === "ask" ? undefined : (value ?? undefined) })}
      />
    );
  }
  function tick(name: "delete_missing" | "allow_empty" | "combine_files", description: string) {
    if (!usesSetting(target, name)) return null;
    return (
      <Checkbox
        label={labelOf(name)}
        description={description}
        mt="xs"
        checked={target[name] ?? false}
        onChange={(event) => setTarget({ [name]: event.target.checked })}
      />
    );
  }

  const isHistory = target.mode === "history";
  const [byColumns, byCondition] = [Boolean(target.replace_by?.length), Boolean(target.replace_where)];
  return (
    <Panel title="Mode">
      <Radio.Group
        aria-label="Mode"
        value={target.mode ?? "insert"}
        onChange={(mode) => setTarget({ mode: mode as Target["mode"] })}
      >
        <SimpleGrid cols={{ base: 2, md: 5 }}>
          {Object.entries(MODES).map(([mode, [label, description]]) => (
            <Radio key={mode} value={mode} label={label} description={description} />
          ))}
        </SimpleGrid>
      </Radio.Group>
      {target.mode === "replace" && (
        <Text c="dimmed">Readers see the old rows until the load commits. If no row is good, the old ones stay.</Text>
      )}
      {hasFields && (
        <SimpleGrid cols={{ base: 1, sm: 3 }} verticalSpacing="sm">
          {choice(
            "match",
            key.length && !isHistory ? `The primary key: ${key.join(", ")}` : "Choose",
            target.create && !isHistory ? "They become the primary key." : "They identify a row.",
          )}
          {choice(
            "replace_by",
            "The whole table",
            "Only rows with the input's values in these go.",
            byCondition && !byColumns,
          )}
          {text(
            "replace_where",
            "The whole table",
            "SQL. An input row outside it is a reject.",
            byColumns && !byCondition,
          )}
          {target.mode === "replace" && tick("allow_empty", "Otherwise an input with no rows fails.")}
          {choice("update_columns", "All that are loaded", "What an update sets.")}
          {choice("order_by", "The last row read wins", "Of rows with one key, the greatest wins.")}
          {answer("file_order", "Which file is later, if two have one key.")}
          {answer("repeated_hour", "For times with no offset, as the clocks go back.")}
          {choice("track_columns", "All that are loaded", "A change in these makes a new version.")}
          {text("valid_from", "valid_from", "The column for when a version begins.")}
          {text("valid_to", "valid_to", "The column for when it ends.")}
          {text("current_flag", "One such as is_current", "The column that marks the current version, or none.")}
          {text("as_of", "The time of the run", "The date or time that the input is for.")}
          {text("update_when", "Always", CONDITION)}
          {text("delete_when", "Never", CONDITION)}
          {tick(
            "delete_missing",
            `The input is a full snapshot. A stored row whose key it lacks is ${isHistory ? "closed" : "deleted"}.`,
          )}
          {text("max_missing", "50%", "Rows, or a share of the table. Above it, the run fails.")}
          {tick("combine_files", `Otherwise two files ${isKeyed(target) ? "with one key" : "for the same rows"} fail.`)}
        </SimpleGrid>
      )}
    </Panel>
  );
}

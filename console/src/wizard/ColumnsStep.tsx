import { Text } from "@mantine/core";
import { notifications } from "@mantine/notifications";
import { ordered, withKey } from "../api/ordered";
import { counted } from "../parts/format";
import { Panel } from "../parts/Panel";
import { Pending } from "../parts/Problem";
import { Rows } from "../parts/Rows";
import { SQL_TYPES } from "../parts/sqlTypes";
import { CellInput } from "./CellInput";
import { useColumnFinder } from "./ColumnFinder";
import type { Draft, Source } from "./draft";
import { useSourcePreview } from "./previews";
import { SourceProblems } from "./SourceProblems";

/** The settings that name a column follow it to its new name. */
function afterRename(source: Source, from: string, to: string): Partial<Source> {
  const follow = (name: string) => (name === from ? to : name);
  const keys = <Value,>(mapping?: Record<string, Value>) =>
    mapping && ordered(Object.entries(mapping).map(([name, value]) => [follow(name), value]));
  return {
    columns: keys(source.columns),
    date_format: keys(source.date_format),
    decimal: keys(source.decimal),
    percent: keys(source.percent),
    fill_merged: keys(source.fill_merged),
    force_not_null: source.force_not_null?.map(follow),
    mixed_currencies: source.mixed_currencies?.map(follow),
    allow_missing: source.allow_missing?.map(follow),
  };
}

export function ColumnsStep({ draft }: { draft: Draft }) {
  const { data, error } = useSourcePreview(draft);
  const [finder, isFound] = useColumnFinder();
  const { source } = draft.job;
  const declared = ordered(Object.entries(source.columns ?? {}));
  const renames = ordered(Object.entries(source.rename ?? {}));
  const isByPosition =
    source.header === false ||
    (source.sniff === false && !source.header && ["csv", "text", "excel"].includes(data?.format ?? "csv")) ||
    ["lines", "file"].includes(source.format ?? "");
  const inFile = data?.columns.map(
    ({ source: name }) => Object.entries(data.rename).find(([, renamed]) => renamed === name)?.[0] ?? name,
  );
  const stated = isByPosition ? Object.keys(declared) : [];
  const names = stated.length ? stated : inFile?.map((name) => renames[name] ?? name);
  const problems = <SourceProblems draft={draft} error={error} warnings={data?.problems} />;
  if (!names) return error ? problems : <Pending error={null} />;
  // Until the user says whether the first line is a header, it is not known what a new name would stand for.
  const isHeaderUnclear = data?.problems.some(({ fixes }) => fixes.some(({ key }) => key === "header"));
  const allColumns = ordered(names.map((name) => [name, declared[name] ?? null]));

  function rename(index: number, name: string) {
    const [current = "", original = ""] = [names?.[index], inFile?.[index]];
    if (name === current) return;
    if (!name || names?.includes(name)) {
      notifications.show({ color: "red", message: "Each column needs a name of its own." });
      return false;
    }
    if (isByPosition) return draft.setSource(afterRename({ ...source, columns: allColumns }, current, name));
    const rename = withKey(renames, original, name === original ? undefined : name);
    draft.setSource({ ...afterRename(source, current, name), rename });
  }
  function retype(name: string, type: string) {
    const columns = isByPosition ? withKey(allColumns, name, type || null) : withKey(declared, name, type || undefined);
    draft.setSource({ columns });
  }

  return (
    <>
      {problems}
      <Panel
        title={counted(names.length, "input column")}
        note={`Types are from the first rows; one that you set is checked in every row. ${isByPosition ? "With no header, columns go by position." : "A renamed column is still found by its name in the file."}`}
        actions={finder}
        flush
      >
        <datalist id="sql-types">
          {SQL_TYPES.map((type) => (
            <option key={type} value={type} />
          ))}
        </datalist>
        <Rows
          label="Input columns"
          dense
          rows={names.map((name, index) => ({ name, index })).filter(({ name }) => isFound(name))}
          keyOf={({ index }) => index}
          columns={[
            { title: "#", width: 56, className: "number", cell: ({ index }) => index + 1 },
            {
              title: "Name",
              width: "28%",
              cell: ({ name, index }) => (
                <>
                  <CellInput
                    aria-label={`Name of column ${index + 1}`}
                    disabled={isHeaderUnclear}
                    value={name}
                    onCommit={(text) => rename(index, text.trim())}
                  />
                  {!isByPosition && inFile?.[index] !== name && (
                    <Text size="xs" c="dimmed">
                      In the file: {inFile?.[index]}
                    </Text>
                  )}
                </>
              ),
            },
            {
              title: "Type",
              width: "22%",
              cell: ({ name, index }) => (
                <CellInput
                  aria-label={`Type of ${name}`}
                  list="sql-types"
                  value={declared[name] ?? data?.columns[index]?.type ?? ""}
                  onCommit={(text) => retype(name, text.trim())}
                />
              ),
            },
            {
              title: "First values",
              isMinor: true,
              className: "mono one-line",
              cell: ({ index }) => (
                <Text span inherit c="dimmed">
                  {data?.rows
                    .slice(0, 4)
                    .map((row) => row[index]?.slice(0, 60) ?? "NULL")
                    .join("  ·  ")}
                </Text>
              ),
            },
          ]}
        />
      </Panel>
    </>
  );
}

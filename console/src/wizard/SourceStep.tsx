import { Box, Loader, TextInput } from "@mantine/core";
import { bytes, counted, fileName } from "../parts/format";
import { Panel } from "../parts/Panel";
import { Problem } from "../parts/Problem";
import { Rows } from "../parts/Rows";
import { Value } from "../parts/Value";
import { type Draft, hasSource } from "./draft";
import { FileOptions } from "./FileOptions";
import { useSourcePreview } from "./previews";
import { SourcePlace } from "./SourcePlace";

export function SourceStep({ draft }: { draft: Draft }) {
  return (
    <>
      <Panel title="Name and source">
        <TextInput
          label="Job name"
          placeholder="Optional. By default, your name and the time."
          maw={560}
          value={draft.job.name ?? ""}
          onChange={(event) => draft.setJob({ name: event.target.value || null })}
        />
        <SourcePlace draft={draft} />
        <FileOptions draft={draft} />
      </Panel>
      <Preview draft={draft} />
    </>
  );
}

function Preview({ draft }: { draft: Draft }) {
  const { data, error, isBusy } = useSourcePreview(draft);
  const facts = data && [
    fileName(data.path),
    data.size !== null && bytes(data.size),
    data.files > 1 && `the first of ${counted(data.files, "file")}`,
    `read as ${data.read_as.join("; ")}`,
  ];
  const problems = error ? [error.message] : (data?.warnings ?? []);
  return (
    <Panel
      title="Preview"
      note={facts?.filter(Boolean).join(" · ") ?? (!error && "The first rows show here once the source can be read.")}
      actions={isBusy && hasSource(draft.job) && <Loader size="xs" aria-label="Reading" />}
      flush
    >
      {(data || error) && (
        <>
          {problems.map((problem) => (
            <Box key={problem} px="md" pb="sm">
              <Problem of={problem} mild={!error} />
            </Box>
          ))}
          {data && (
            <Rows
              label="First rows"
              dense
              rows={data.rows.slice(0, 6)}
              columns={data.columns.map(({ source }, index) => ({
                title: source,
                className: "mono one-line",
                cell: (row: (string | null)[]) => <Value of={row[index]} />,
              }))}
            />
          )}
        </>
      )}
    </Panel>
  );
}

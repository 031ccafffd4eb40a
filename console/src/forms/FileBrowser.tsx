import { ActionIcon, Button, Group, NavLink, ScrollArea, Select, Stack, Text } from "@mantine/core";
import { IconArrowUp, IconFile, IconFolder } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { useContext, useState } from "react";
import { api, body, useChange } from "../api/client";
import { upload } from "../api/upload";
import { ChooseFile } from "../parts/ChooseFile";
import { bytes } from "../parts/format";
import { Pending } from "../parts/Problem";
import { FormContext } from "./formContext";

type Props = { start: string; connection: string; wantsFolder: boolean; onPick: (path: string) => void };

const FILTERS: Record<string, RegExp> = {
  "All files": /./,
  "CSV and text": /\.(csv|tsv|txt)(\.(gz|bz2|zst))?$/i,
  JSON: /\.(jsonl?|ndjson)(\.(gz|bz2|zst))?$/i,
  XML: /\.xml(\.(gz|bz2|zst))?$/i,
  Avro: /\.avro$/i,
  Parquet: /\.parquet$/i,
  Workbooks: /\.(xls[xmb]?|ods)$/i,
  Archives: /\.(zip|tgz|tar(\.\w+)?)$/i,
  SQL: /\.sql$/i,
};

export function FileBrowser({ start, connection, wantsFolder, onPick }: Props) {
  const { edits } = useContext(FormContext);
  // The folders that were opened, so that Up never leads above a folder that is open to the user.
  const [visited, setVisited] = useState(/^(\/|\w+:\/\/)[^$*]*$/.test(start) ? [start.replace(/[^/]*$/, "")] : []);
  const [filter, setFilter] = useState("All files");
  const path = visited.at(-1) ?? "";
  const { data, error } = useQuery({
    queryKey: ["folder", path, connection, edits],
    queryFn: () => body(api.POST("/api/previews/folder", { body: { path, connection: connection || null, edits } })),
  });
  // Only this field's own file is replaced, since an unsaved job elsewhere may have chosen any other.
  const send = useChange((file: File) => upload(file, { edits, keepsEarlier: start !== `upload://${file.name}` }), {
    onSuccess: ({ name }) => onPick(`upload://${name}`),
  });
  const entries = data?.entries.filter(({ name, size }) => size === null || FILTERS[filter]?.test(name));
  return (
    <Stack gap="xs">
      <Group gap="xs" wrap="nowrap">
        <ActionIcon
          variant="default"
          size="lg"
          aria-label="Up"
          disabled={!visited.length}
          onClick={() => setVisited(visited.slice(0, -1))}
        >
          <IconArrowUp size={16} />
        </ActionIcon>
        <Text className="mono" flex={1} truncate="start">
          {/* Cutting off the start sets the text right to left, which would move the slashes at its ends. */}
          <bdi dir="ltr">{path || connection || "This server"}</bdi>
        </Text>
        <Select
          aria-label="Type of file"
          w={150}
          data={Object.keys(FILTERS)}
          value={filter}
          onChange={(chosen) => setFilter(chosen ?? filter)}
        />
      </Group>
      <ScrollArea h={300}>
        {entries?.map(({ name, path: own, size }) => (
          <NavLink
            key={own}
            component="button"
            type="button"
            label={name}
            aria-label={name}
            leftSection={size === null ? <IconFolder size={17} stroke={1.6} /> : <IconFile size={17} stroke={1.6} />}
            rightSection={
              size !== null && (
                <Text size="xs" c="dimmed">
                  {bytes(size)}
                </Text>
              )
            }
            disabled={wantsFolder && size !== null}
            onClick={() => (size === null ? setVisited([...visited, own]) : onPick(own))}
          />
        )) ?? <Pending error={error} />}
        {entries?.length === 0 && (
          <Text c="dimmed" p="xs">
            There is nothing of this type here.
          </Text>
        )}
        {data?.is_cut && (
          <Text c="dimmed" p="xs">
            The folder has more. Type the path of one that is not shown.
          </Text>
        )}
      </ScrollArea>
      <Group justify="flex-end" gap="xs">
        {!connection && !wantsFolder && (
          <ChooseFile inputLabel="File to upload" loading={send.isPending} onChoose={send.mutate}>
            Upload a file
          </ChooseFile>
        )}
        <Button variant={wantsFolder ? "filled" : "default"} disabled={!path} onClick={() => onPick(path)}>
          Choose this folder
        </Button>
      </Group>
    </Stack>
  );
}

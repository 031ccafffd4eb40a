import { Badge, Button, Checkbox, FileButton, Group, Stack, Text } from "@mantine/core";
import { IconDownload, IconFolder } from "@tabler/icons-react";
import { useRef, useState } from "react";
import { type Api, api, body, isServerAway, kindOf, useChange } from "../api/client";
import { PROJECT } from "../api/project";
import { counted } from "../parts/format";
import { JOBS, Page } from "../parts/Page";
import { Panel } from "../parts/Panel";
import { Problem } from "../parts/Problem";
import { useAllows } from "../projects/scope";
import { useMe } from "../shell/session";
import { Differences } from "./Differences";

type Choices = { files: Record<string, string>; prune: boolean; overwrite: boolean; allow_commands: boolean };

const ACTIONS = {
  create: { planned: "Create", done: "Created", color: "teal" },
  update: { planned: "Update", done: "Updated", color: "blue" },
  remove: { planned: "Remove", done: "Removed", color: "red" },
  none: { planned: "Keep", done: "Kept", color: "gray" },
};
// React's types lack this attribute.
const CHOOSES_FOLDER = { webkitdirectory: "", "aria-label": "Folder" };

/** The YAML files of a chosen folder, by their paths in it, without the hidden ones. */
async function textsOf(chosen: File[]): Promise<Record<string, string>> {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  const texts: Record<string, string> = {};
  for (const file of chosen) {
    const path = file.webkitRelativePath.split("/").slice(1).join("/");
    if (!/\.ya?ml$/i.test(path) || /(^|\/)\./.test(path)) continue;
    try {
      texts[path] = decoder.decode(await file.arrayBuffer());
    } catch {
      throw new Error(`${path} cannot be read as UTF-8. Save it as UTF-8.`);
    }
  }
  if (Object.keys(texts).length === 0) throw new Error("The folder has no .yaml or .yml file.");
  return texts;
}

export function JobFilesPage() {
  const [me, mayApply] = [useMe(), useAllows()("edit", PROJECT)];
  const resetFolder = useRef<() => void>(null);
  const [choices, setChoices] = useState<Choices>({ files: {}, prune: false, overwrite: false, allow_commands: false });
  const send = useChange(
    (given: Choices & { plan: boolean; based_on?: string }) => body(api.POST("/api/apply", { body: given })),
    {
      inForm: true,
    },
  );
  const read = useChange(textsOf, { inForm: true, onSuccess: (files) => plan({ files }) });
  const download = useChange(async () => {
    const href = URL.createObjectURL(await body(api.GET("/api/export/zip", { parseAs: "blob" })));
    Object.assign(document.createElement("a"), { href, download: "jobs.zip" }).click();
    URL.revokeObjectURL(href);
  });

  function plan(changes: Partial<Choices>) {
    const next = { ...choices, ...changes };
    setChoices(next);
    if (Object.keys(next.files).length > 0) send.mutate({ ...next, plan: true });
  }

  function choose(files: File[]) {
    send.reset();
    setChoices({ ...choices, files: {} });
    read.mutate(files);
    // So that the same folder can be chosen again, after a fix.
    resetFolder.current?.();
  }

  function tick(key: "prune" | "overwrite" | "allow_commands", label: string) {
    return <Checkbox label={label} checked={choices[key]} onChange={() => plan({ [key]: !choices[key] })} />;
  }

  return (
    <Page section="Data Loading" above={[JOBS]} title="Jobs as files">
      <Panel
        title="Export"
        note="A YAML file for each job, with its schedule and notices and no secret. Applying them changes nothing."
      >
        <Button
          w="fit-content"
          variant="default"
          leftSection={<IconDownload size={16} />}
          loading={download.isPending}
          onClick={() => download.mutate(undefined)}
        >
          Download a zip
        </Button>
      </Panel>
      {mayApply && (
        <Panel title="Apply a folder" note="You see the plan first. Then all the files are applied, or none.">
          <FileButton multiple inputProps={CHOOSES_FOLDER} resetRef={resetFolder} onChange={choose}>
            {(props) => (
              <Button
                {...props}
                w="fit-content"
                variant="default"
                leftSection={<IconFolder size={16} />}
                loading={send.isPending}
              >
                Choose a folder
              </Button>
            )}
          </FileButton>
          {tick("prune", "Remove applied jobs whose files have been deleted")}
          {tick("overwrite", "Replace the edits that were made in the console")}
          {me.is_admin && tick("allow_commands", "I trust the shell commands in these files")}
          <Problem of={(read.error ?? send.error)?.message}>
            {send.error && ([undefined, "stale_version"].includes(kindOf(send.error)) || isServerAway(send.error)) && (
              <Button size="xs" variant="default" mt="xs" onClick={() => plan({})}>
                Plan again
              </Button>
            )}
          </Problem>
        </Panel>
      )}
      {send.data && (
        <Result
          result={send.data}
          onApply={() => send.mutate({ ...choices, plan: false, based_on: send.data?.revision })}
        />
      )}
    </Page>
  );
}

function Result({ result, onApply }: { result: Api["ApplyResult"]; onApply: () => void }) {
  const shown = result.jobs.filter((job) => job.action !== "none" || job.note);
  const isBlocked = result.jobs.some((job) => job.is_conflict);
  const changed = counted(result.jobs.filter((job) => job.action !== "none").length, "job");
  return (
    <Panel
      title={`${result.is_plan ? "Plan for" : "Applied to"} ${result.owner}`}
      note={
        isBlocked
          ? "Merge the conflicting edits into the files, or tick the box that replaces them."
          : `${changed} of ${result.jobs.length} ${result.is_plan ? "would change" : "changed"}. Lines with - are the server's, and those with + are the file's.`
      }
      actions={
        result.is_plan && (
          <Button disabled={isBlocked} onClick={onApply}>
            Apply
          </Button>
        )
      }
    >
      {shown.map((job) => (
        <Stack key={`${job.name} ${job.action}`} gap={6}>
          <Group gap="xs">
            <Badge color={job.is_conflict ? "red" : ACTIONS[job.action].color}>
              {job.is_conflict ? "Conflict" : ACTIONS[job.action][result.is_plan ? "planned" : "done"]}
            </Badge>
            <Text fw={550}>{job.name}</Text>
            <Text c="dimmed" className="mono">
              {job.path}
            </Text>
          </Group>
          <Differences of={job.changes} />
          {job.note && <Text>{job.note}</Text>}
          <Differences of={[...job.conflicts, ...job.kept]} />
        </Stack>
      ))}
    </Panel>
  );
}

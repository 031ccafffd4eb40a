import { Box, Button, Group, SimpleGrid, Text, Textarea, TextInput } from "@mantine/core";
import { useEffect, useState } from "react";
import { useLocation, useNavigate } from "react-router";
import { ApiError, api, body, useChange } from "../api/client";
import { ChooseFile } from "../parts/ChooseFile";
import { JOBS, Page } from "../parts/Page";
import { Panel } from "../parts/Panel";
import { Problem } from "../parts/Problem";
import { handOver } from "../wizard/draft";
import { RUN_DATE_NAMES } from "./ParameterFields";

const MOST_BYTES = 1 << 20;
const PARAMETER = /(?<!\$)\$\{([A-Za-z_][\w.]*)\}|\{\{\s*([A-Za-z_]\w*)\s*\}\}/g;

type Entered = { file: { name: string; text: string }; values: Record<string, string> };

// By entry in the browser's history, for the way back. The text may hold passwords, so it stays out of the tab's storage.
const entered = new Map<string, Entered>();

export function ImportPage() {
  const navigate = useNavigate();
  const { key } = useLocation();
  const [file, setFile] = useState(entered.get(key)?.file ?? { name: "job.yaml", text: "" });
  const [values, setValues] = useState(entered.get(key)?.values ?? {});
  useEffect(() => void entered.set(key, { file, values }), [key, file, values]);
  const [refusal, setRefusal] = useState("");
  const read = useChange(
    (text: string) => {
      const parameters = Object.fromEntries(Object.entries(values).filter(([, value]) => value));
      return body(api.POST("/api/job-imports", { body: { text, file_name: file.name, parameters } }));
    },
    {
      inForm: true,
      onSuccess(imported) {
        const yaml = imported.yaml ?? undefined;
        if ("source" in imported.document) {
          navigate(handOver(imported.document, imported.notes, yaml));
        } else {
          const state = { imported: JSON.stringify({ ...imported.document, yaml }) };
          navigate(`/canvas/new-${imported.document.kind}`, { state });
        }
      },
    },
  );
  // A workflow's or a transformation's variables get their values when it runs.
  const matches = /^steps:/m.test(file.text) ? [] : [...file.text.matchAll(PARAMETER)];
  const names = [...new Set(matches.map((match) => match[1] ?? match[2] ?? ""))].filter(
    (name) => !RUN_DATE_NAMES.includes(name),
  );
  // Of the text that was sent, which may have been edited since.
  const lines = read.variables?.split("\n") ?? [];
  const faulty = (read.error instanceof ApiError && !refusal && read.error.failure?.lines) || [];

  async function open(chosen: File) {
    read.reset();
    if (chosen.size > MOST_BYTES) return setRefusal("A job file may have 1 MiB. To load a data file, use the wizard.");
    try {
      setFile({
        name: chosen.name,
        text: new TextDecoder("utf-8", { fatal: true }).decode(await chosen.arrayBuffer()),
      });
      setRefusal("");
    } catch {
      setRefusal(`${chosen.name} is not UTF-8. Save it as UTF-8, and choose it again.`);
    }
  }

  return (
    <Page section="Data Loading" above={[JOBS]} title="Create from YAML">
      <Panel
        title="Job file"
        note="Loadstone YAML of any kind, a GPSS load file or a gpload control file. Its passwords and keys move into your connections."
        actions={
          <ChooseFile inputLabel="Job file to upload" onChoose={open}>
            Choose a file
          </ChooseFile>
        }
      >
        <Textarea
          aria-label="YAML"
          placeholder="Or paste it here"
          autosize
          minRows={12}
          maxRows={22}
          spellCheck={false}
          classNames={{ input: "mono" }}
          value={file.text}
          onChange={(event) => setFile({ ...file, text: event.target.value })}
        />
        {names.length > 0 && (
          <SimpleGrid cols={{ base: 1, sm: 3 }}>
            {names.slice(0, 60).map((name) => (
              <TextInput
                key={name}
                label={`Value of ${name}`}
                value={values[name] ?? ""}
                onChange={(event) => setValues({ ...values, [name]: event.target.value })}
              />
            ))}
          </SimpleGrid>
        )}
        <Problem of={refusal || read.error}>
          {faulty.length > 0 && (
            <Box className="mono" mt="xs">
              {faulty.map((line) => (
                <Text key={line} inherit className="as-written">
                  {`${String(line).padStart(4)} │ ${lines[line - 1]?.slice(0, 200) ?? ""}`}
                </Text>
              ))}
            </Box>
          )}
        </Problem>
      </Panel>
      <Group justify="flex-end">
        <Button disabled={!file.text.trim()} loading={read.isPending} onClick={() => read.mutate(file.text)}>
          Review
        </Button>
      </Group>
    </Page>
  );
}

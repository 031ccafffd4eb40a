import { Button, Modal, Select, Stack } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useContext, useState } from "react";
import { api, body } from "../api/client";
import { inProject } from "../api/project";
import { ConnectionPicker } from "../connections/ConnectionPicker";
import { type Kind, type KindInfo, useKindsFor } from "../connections/kinds";
import { useReportUnsavedWork } from "../parts/unsavedWork";
import { Chooser } from "./Chooser";
import { FileBrowser } from "./FileBrowser";
import { FormContext } from "./formContext";
import { asText, type FieldProps } from "./schema";

const JOB_KINDS = ["load", "workflow", "transformation"] as const;

type Picking = { onPick: (value: string) => void };

/** The button beside a setting that names a file, a table, a job or a connection. */
export function Browse({ label, schema: { pick = "" }, value, onChange, isCell, siblings }: FieldProps) {
  const { graph, step, isReadOnly } = useContext(FormContext);
  const [isOpen, setIsOpen] = useState(false);
  const [hasTypedLogin, setHasTypedLogin] = useState(false);
  // Or Escape would close the form below this too.
  useReportUnsavedWork(isOpen);
  const [key, settings] = siblings ?? ["", {}];
  const [kinds, job] = [useKindsFor(pick), JOB_KINDS.find((kind) => kind === pick)];
  if (isCell || isReadOnly || !(kinds || job || ["file", "folder", "table"].includes(pick))) return null;

  function onPick(picked: string) {
    onChange(picked);
    setIsOpen(false);
  }

  const connection = asText(
    settings[key === "to" ? "to_connection" : key === "path" || key === "marker" ? "connection" : ""],
  );
  const database =
    asText(settings.database ?? graph.steps?.find(({ name }) => name === step)?.database) || graph.database;
  return (
    <>
      <Button
        variant="default"
        flex="none"
        aria-label={`${kinds ? "New" : "Browse"}: ${label}`}
        onClick={() => {
          setHasTypedLogin(false);
          setIsOpen(true);
        }}
      >
        {kinds ? "New" : "Browse"}
      </Button>
      {isOpen && (
        <Modal
          opened
          size="lg"
          closeOnClickOutside={!hasTypedLogin}
          closeOnEscape={!hasTypedLogin}
          onChange={() => setHasTypedLogin(Boolean(kinds))}
          title={kinds ? "New connection" : `Choose a ${pick}`}
          onClose={() => setIsOpen(false)}
        >
          {kinds && <NewConnection {...{ kinds, onPick }} />}
          {job && <Jobs kind={job} onPick={onPick} />}
          {pick === "table" && <Tables {...{ database, onPick }} />}
          {(pick === "file" || pick === "folder") && (
            <FileBrowser start={asText(value)} wantsFolder={pick === "folder"} {...{ connection, onPick }} />
          )}
        </Modal>
      )}
    </>
  );
}

function NewConnection({ kinds, onPick }: Picking & { kinds: KindInfo[] }) {
  const { owner, edits } = useContext(FormContext);
  const [kind, setKind] = useState(kinds[0]?.kind as Kind);
  return (
    <Stack>
      {kinds.length > 1 && (
        <Select
          label="Kind"
          data={kinds.map(({ kind, title }) => ({ value: kind, label: title }))}
          value={kind}
          onChange={(chosen) => setKind(chosen as Kind)}
        />
      )}
      <ConnectionPicker key={kind} {...{ kind, owner, edits }} value={null} onChange={(name) => name && onPick(name)} />
    </Stack>
  );
}

function Jobs({ kind, onPick }: Picking & { kind: (typeof JOB_KINDS)[number] }) {
  const { owner } = useContext(FormContext);
  const [search, setSearch] = useState("");
  const query = { kind, owner, search, order: "name", limit: 200 } as const;
  const { data, error } = useQuery({
    queryKey: ["jobs", query],
    queryFn: () => body(api.GET("/api/jobs", { params: { query }, headers: inProject("") })),
    placeholderData: (earlier) => earlier,
  });
  return (
    <Chooser
      names={data?.jobs.map(({ name }) => name)}
      nothing={`${owner} has no such ${kind}. Save one first.`}
      {...{ error, search, setSearch, onPick }}
    />
  );
}

function Tables({ database, onPick }: Picking & { database?: string }) {
  const { edits } = useContext(FormContext);
  const [search, setSearch] = useState("");
  const { data, error } = useQuery({
    queryKey: ["catalog", database, edits],
    async queryFn() {
      if (!database) throw new Error("Choose the database first, here or in the job's settings.");
      return body(api.POST("/api/previews/catalog", { body: { database, edits } }));
    },
  });
  const quoted = (name: string) => (/^[a-z_][a-z0-9_]*$/.test(name) ? name : `"${name.replaceAll('"', '""')}"`);
  const all =
    data &&
    Object.entries(data.tables).flatMap(([schema, tables]) =>
      tables.map((table) => `${quoted(schema)}.${quoted(table)}`),
    );
  const names = all?.filter((name) => name.toLowerCase().includes(search.toLowerCase()));
  return (
    <Chooser
      nothing="There is no such table. Type a new one's name."
      {...{ names, error, search, setSearch, onPick }}
    />
  );
}

import { Button, Group, Select, Stack, Text } from "@mantine/core";
import { useState } from "react";
import { type Api, api, body, useChange } from "../api/client";
import { Problem } from "../parts/Problem";
import { ConnectionFields } from "./ConnectionFields";
import { isUsable, type Kind, useConnections } from "./kinds";
import { TestResult } from "./TestResult";

type Props = {
  kind: Kind;
  owner: string;
  edits?: string;
  value: string | null;
  onChange: (name: string | null) => void;
};

// No connection's name has a space.
const NEW = "a new one";
const KEYED: Kind[] = ["s3", "azure", "gcs", "pgp"];

/** A saved connection, or a login that becomes one as soon as it works. */
export function ConnectionPicker({ kind, owner, edits, value, onChange }: Props) {
  const [form, setForm] = useState<Api["ConnectionForm"]>({ address: { kind } });
  const connect = useChange(
    async (form: Api["ConnectionForm"]) => {
      const trial = await body(api.POST("/api/connections/test", { body: { form } }));
      if (!trial.works) return { failure: trial };
      return { made: await body(api.POST("/api/connections", { params: { query: { edits } }, body: form })) };
    },
    { inForm: true, onSuccess: ({ made }) => made && onChange(made.name) },
  );
  const usable = (useConnections().data ?? []).filter((each) => isUsable(each, owner, [kind]));
  // The owner's own hides a shared one of the same name.
  const byName = new Map(
    usable.toSorted((one, other) => Number(other.is_shared) - Number(one.is_shared)).map((each) => [each.name, each]),
  );
  const choices = [...byName.values()].map(({ name, summary }) => ({
    value: name,
    label: `${name} (${summary})`,
  }));
  const missing = value && !byName.has(value) ? [{ value, label: value }] : [];
  return (
    <Stack gap="sm">
      {choices.length + missing.length > 0 && (
        <Select
          label="Connection"
          maw={560}
          data={[
            ...choices,
            ...missing,
            { value: NEW, label: KEYED.includes(kind) ? "Enter keys" : "Enter a host, user and password" },
          ]}
          value={value ?? NEW}
          onChange={(name) => onChange(name === NEW ? null : name)}
        />
      )}
      {!value && (
        <form
          onSubmit={(event) => {
            event.preventDefault();
            connect.mutate(form);
          }}
        >
          <Stack gap="sm">
            <ConnectionFields
              form={form}
              onChange={(next) => {
                setForm(next);
                connect.reset();
              }}
            />
            <Problem of={connect.error} />
            <TestResult
              result={connect.data?.failure}
              form={form}
              onTrust={(trusting) => {
                setForm(trusting);
                connect.mutate(trusting);
              }}
            />
            <Group gap="sm">
              <Button type="submit" variant="light" loading={connect.isPending}>
                {kind === "pgp" ? "Save the key" : "Connect"}
              </Button>
              <Text c="dimmed">It is saved as a private connection, with its secret encrypted.</Text>
            </Group>
          </Stack>
        </form>
      )}
    </Stack>
  );
}

import { NumberInput, PasswordInput, Select, SimpleGrid, Textarea, TextInput } from "@mantine/core";
import type { Api } from "../api/client";

type Form = Api["ConnectionForm"];
type Props = { form: Form; onChange: (form: Form) => void; hasSecret?: boolean; columns?: number };

const PORTS = { database: "5432", s3: "443", sftp: "22", ftp: "21", mail: "587", http: "443" };
const TLS = {
  off: "Off",
  optional: "If the server has it",
  required: "On, with any certificate",
  verified: "On, with a trusted certificate",
};
const TLS_CHOICES: Record<string, (keyof typeof TLS)[]> = {
  database: ["optional", "verified", "required", "off"],
  s3: ["verified", "required", "off"],
  ftp: ["verified", "off"],
  mail: ["verified", "off"],
  http: ["verified", "off"],
};

export function ConnectionFields({ form, onChange, hasSecret, columns = 2 }: Props) {
  const { address } = form;
  const { kind } = address;
  const set = (changes: Partial<Api["Address"]>) => onChange({ ...form, address: { ...address, ...changes } });
  const text = (key: "host" | "user" | "database" | "region" | "host_key", label: string, placeholder?: string) => (
    <TextInput
      {...{ label, placeholder }}
      autoComplete="off"
      value={address[key] ?? ""}
      onChange={(event) => set({ [key]: event.target.value.trim() })}
    />
  );
  const kept = hasSecret ? "Saved. Type to replace it." : undefined;
  const server = (
    <>
      {kind === "s3" ? text("host", "Endpoint", "Amazon S3") : text("host", "Host")}
      <NumberInput
        label="Port"
        placeholder={PORTS[kind]}
        hideControls
        allowDecimal={false}
        value={address.port ?? ""}
        onChange={(port) => set({ port: Number(port) || null })}
      />
    </>
  );
  const choices = TLS_CHOICES[kind];
  return (
    <SimpleGrid cols={{ base: 1, sm: columns }} verticalSpacing="sm">
      {kind !== "s3" && server}
      {kind === "s3"
        ? text("user", "Access key", "None, for a public bucket")
        : text("user", "User", kind === "http" ? "None, for a token" : undefined)}
      <PasswordInput
        label={kind === "s3" ? "Secret key" : kind === "http" ? "Password or token" : "Password"}
        placeholder={kept}
        autoComplete="new-password"
        value={form.password ?? ""}
        onChange={(event) => onChange({ ...form, password: event.target.value || null })}
      />
      {kind === "s3" && server}
      {kind === "s3" && text("region", "Region", "us-east-1")}
      {kind === "database" && text("database", "Default database", "postgres")}
      {choices && (
        <Select
          label="TLS"
          data={choices.map((value) => ({ value, label: TLS[value] }))}
          value={address.tls ?? choices[0]}
          onChange={(tls) => set({ tls: tls as keyof typeof TLS })}
        />
      )}
      {kind === "sftp" && text("host_key", "Host key", "SHA256:…, which a test shows")}
      {kind === "sftp" && (
        <Textarea
          label="Private key"
          description="With a key, the password is its passphrase."
          placeholder={kept}
          rows={1}
          value={form.private_key ?? ""}
          onChange={(event) => onChange({ ...form, private_key: event.target.value || null })}
        />
      )}
    </SimpleGrid>
  );
}

import { NumberInput, PasswordInput, Select, SimpleGrid, Textarea, TextInput } from "@mantine/core";
import type { Api } from "../api/client";
import { Disclosure } from "../parts/Disclosure";
import { useKinds } from "./kinds";

type Form = Api["ConnectionForm"];
type Props = { form: Form; onChange: (form: Form) => void; hasSecret?: boolean };

/** The inputs that the server lists for the connection's kind. */
export function ConnectionFields(props: Props) {
  const fields = useKinds().find(({ kind }) => kind === props.form.address.kind)?.form ?? [];
  const address = props.form.address as Record<string, unknown>;
  const sections = [...new Set(fields.map(({ section }) => section).filter(Boolean))] as string[];
  const fieldsOf = (name: string) => fields.filter(({ section = "" }) => section === name);
  const grid = (name: string) => (
    <SimpleGrid type="container" cols={{ base: 1, "400px": 2, "1040px": 4 }} verticalSpacing="sm">
      {fieldsOf(name).map((field) => (
        <Field key={field.key} field={field} {...props} />
      ))}
    </SimpleGrid>
  );
  return (
    <>
      {grid("")}
      {sections.map((name) => (
        <Disclosure key={name} label={name} startsOpen={fieldsOf(name).some(({ key }) => address[key])}>
          {grid(name)}
        </Disclosure>
      ))}
    </>
  );
}

function Field({ field, form, onChange, hasSecret }: Props & { field: Api["FormField"] }) {
  const { key, label, choices = {} } = field;
  const shown = { label, placeholder: field.placeholder || undefined, description: field.help || undefined };
  if (key === "password" || key === "passphrase" || key === "private_key") {
    const secret = {
      ...shown,
      placeholder: hasSecret ? "Unchanged. Type to replace it." : shown.placeholder,
      value: form[key] ?? "",
      onChange: (event: { target: { value: string } }) => onChange({ ...form, [key]: event.target.value || null }),
    };
    if (key === "private_key") {
      return <Textarea {...secret} autosize maxRows={4} spellCheck={false} style={{ gridColumn: "1 / -1" }} />;
    }
    return <PasswordInput {...secret} autoComplete="new-password" />;
  }

  const value = (form.address as Record<string, unknown>)[key] as string | undefined;
  const set = (next: unknown) => onChange({ ...form, address: { ...form.address, [key]: next } });
  if (key === "port") {
    return (
      <NumberInput
        {...shown}
        hideControls
        allowDecimal={false}
        value={value ?? ""}
        onChange={(port) => set(Number(port) || null)}
      />
    );
  }
  const options = Object.entries(choices).map(([value, label]) => ({ value, label }));
  if (options.length) return <Select {...shown} data={options} value={value ?? options[0]?.value} onChange={set} />;
  return (
    <TextInput {...shown} autoComplete="off" value={value ?? ""} onChange={(event) => set(event.target.value.trim())} />
  );
}

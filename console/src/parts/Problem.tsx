import { Alert, Center, Loader } from "@mantine/core";
import { IconAlertTriangle } from "@tabler/icons-react";
import type { ReactNode } from "react";
import { inConsoleWords } from "./wording";

type Props = { of?: Error | string | null; mild?: boolean; title?: string; children?: ReactNode };

export function Problem({ of, mild, title, children }: Props) {
  if (!of) return null;
  return (
    <Alert color={mild ? "yellow" : "red"} icon={<IconAlertTriangle size={18} />} title={title} p="sm">
      <div className="as-written">{inConsoleWords(typeof of === "string" ? of : of.message)}</div>
      {children}
    </Alert>
  );
}

/** Stands in for what a query has not brought. */
export function Pending({ error }: { error: Error | null }) {
  if (error) return <Problem of={error} />;
  return (
    <Center p="xl">
      <Loader size="sm" aria-label="Loading" />
    </Center>
  );
}

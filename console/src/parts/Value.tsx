import { Text } from "@mantine/core";
import { ago, moment } from "./format";

export function Value({ of }: { of: string | null | undefined }) {
  if (of != null) return <span title={of.slice(0, 500)}>{of.slice(0, 200)}</span>;
  return (
    <Text span inherit c="dimmed" fs="italic">
      NULL
    </Text>
  );
}

export function Time({ at }: { at: string }) {
  return (
    <time dateTime={at} title={moment(at)} style={{ whiteSpace: "nowrap" }}>
      {ago(at)}
    </time>
  );
}

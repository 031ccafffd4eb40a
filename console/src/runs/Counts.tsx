import { Group, Text } from "@mantine/core";
import { Fragment } from "react";
import type { Api } from "../api/client";
import { number } from "../parts/format";

/** The rows read, as the sum of what became of them. */
export function Counts({ of }: { of: Api["RowCounts"] }) {
  const shown = Object.entries(of).filter(([name, count]) => count || name === "read");
  return (
    <Group gap="lg" align="flex-start" aria-label="Counts">
      {shown.map(([name, count], index) => (
        <Fragment key={name}>
          {index > 0 && (
            <Text size="xl" c="dimmed" aria-hidden>
              {index === 1 ? "=" : "+"}
            </Text>
          )}
          <div>
            <Text size="xl" fw={600} c={name === "rejected" ? "var(--mantine-color-orange-text)" : undefined}>
              {number(count)}
            </Text>{" "}
            <Text size="xs" c="dimmed">
              {name}
            </Text>
          </div>
        </Fragment>
      ))}
    </Group>
  );
}

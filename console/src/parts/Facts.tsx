import { SimpleGrid, Text } from "@mantine/core";
import type { ReactNode } from "react";

/** Those with no value are left out. */
export function Facts({ of }: { of: Record<string, ReactNode> }) {
  const stated = Object.entries(of).filter(([, value]) => value);
  return (
    <SimpleGrid component="dl" cols={{ base: 1, sm: 2, lg: 3 }} m={0} verticalSpacing="sm">
      {stated.map(([name, value]) => (
        <div key={name}>
          <Text component="dt" size="xs" c="dimmed">
            {name}
          </Text>
          <Text component="dd" m={0} className="as-written">
            {value}
          </Text>
        </div>
      ))}
    </SimpleGrid>
  );
}

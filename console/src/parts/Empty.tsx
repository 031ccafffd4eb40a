import { Group, Stack, Text, Title } from "@mantine/core";
import type { ReactNode } from "react";

export function Empty({ title, actions, children }: { title: string; actions?: ReactNode; children?: ReactNode }) {
  return (
    <Stack align="center" gap={6} py={48} px="md">
      <Title order={2}>{title}</Title>
      <Text c="dimmed" ta="center" maw={460}>
        {children}
      </Text>
      {actions && <Group mt="sm">{actions}</Group>}
    </Stack>
  );
}

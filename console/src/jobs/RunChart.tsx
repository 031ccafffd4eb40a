import { Box, Group, SimpleGrid, Text, Tooltip } from "@mantine/core";
import { Link } from "react-router";
import type { Api } from "../api/client";
import { duration, moment, number, secondsOf } from "../parts/format";
import { colourOf } from "../runs/Status";

type Run = Api["RunSummary"];

export function RunChart({ runs }: { runs: Run[] }) {
  const loads = runs.filter((run) => run.kind === "load" && run.finished_at).reverse();
  if (!loads.length) return null;
  return (
    <SimpleGrid cols={{ base: 1, sm: 2 }} spacing="xl" px="md" pb="md">
      <Bars title="Rows read" runs={loads} measure={(run) => run.counts?.read ?? 0} format={number} />
      <Bars title="Duration" runs={loads} measure={secondsOf} format={duration} />
    </SimpleGrid>
  );
}

type Props = { title: string; runs: Run[]; measure: (run: Run) => number; format: (value: number) => string };

function Bars({ title, runs, measure, format }: Props) {
  const most = Math.max(...runs.map(measure));
  return (
    <Box component="figure" m={0} aria-label={title}>
      <Group component="figcaption" justify="space-between" pb={2} style={{ borderBottom: "1px dashed var(--line)" }}>
        <Text size="xs" fw={550}>
          {title}
        </Text>
        <Text size="xs" c="dimmed">
          {format(most)}
        </Text>
      </Group>
      <Group h={96} gap={4} align="flex-end" wrap="nowrap" style={{ borderBottom: "1px solid var(--line)" }}>
        {runs.map((run) => {
          const label = `${moment(run.created_at)}: ${format(measure(run))}, ${run.status}`;
          const height = `${(100 * measure(run)) / (most || 1)}%`;
          return (
            <Tooltip key={run.id} label={label}>
              <Box
                component={Link}
                to={`/runs/${run.id}`}
                tabIndex={-1}
                aria-label={label}
                className="bar"
                h={height}
                bg={`${colourOf(run)}.5`}
              />
            </Tooltip>
          );
        })}
      </Group>
    </Box>
  );
}

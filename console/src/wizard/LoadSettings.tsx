import { Group, NumberInput, SegmentedControl, Select, SimpleGrid, Textarea } from "@mantine/core";
import type { Load } from "../api/client";
import { Disclosure } from "../parts/Disclosure";
import { Panel } from "../parts/Panel";
import type { Draft } from "./draft";

const RELOAD = {
  ask: "Skip it if it is the same, and ask if unsure",
  changed: "Load it if it has changed",
  always: "Load it again",
  never: "Skip it",
};

export function LoadSettings({ draft }: { draft: Draft }) {
  const { job, setJob } = draft;
  const limit = job.error_limit ?? "0";
  const unit = limit.endsWith("%") ? "%" : "rows";
  const amount = Number.parseFloat(limit);
  const setLimit = (value: number, of: string) =>
    setJob({ error_limit: of === "%" ? `${Math.min(value, 100)}%` : String(Math.floor(value)) });

  function script(key: "before" | "after", label: string) {
    return (
      <Textarea
        label={label}
        description="It runs in the load's transaction."
        autosize
        minRows={2}
        classNames={{ input: "mono" }}
        value={job[key] ?? ""}
        onChange={(event) => setJob({ [key]: event.target.value || null })}
      />
    );
  }

  return (
    <Panel
      title="Bad rows"
      note="Up to the limit, they are kept as rejects and the rest load. Above it, nothing loads."
    >
      <Group align="flex-end" gap="xs">
        <NumberInput
          label="Error limit"
          w={140}
          min={0}
          max={unit === "%" ? 100 : undefined}
          allowDecimal={unit === "%"}
          value={amount}
          onChange={(value) => value !== "" && setLimit(Number(value), unit)}
        />
        <SegmentedControl
          aria-label="Unit of the error limit"
          data={[
            { value: "rows", label: "Rows" },
            { value: "%", label: "Percent of each file" },
          ]}
          value={unit}
          onChange={(next) => setLimit(amount, next)}
        />
      </Group>
      <Disclosure label="Reloading, and SQL before and after">
        <SimpleGrid cols={{ base: 1, sm: 3 }}>
          <Select
            label="A file that was loaded before"
            data={Object.entries(RELOAD).map(([value, label]) => ({ value, label }))}
            value={job.reload ?? "ask"}
            onChange={(reload) => setJob({ reload: reload as Load["reload"] })}
          />
          {script("before", "SQL before")}
          {script("after", "SQL after")}
        </SimpleGrid>
      </Disclosure>
    </Panel>
  );
}

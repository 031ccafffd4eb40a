import { Group, NumberInput, Select, TextInput } from "@mantine/core";
import { cronOf, type Every, type Timing, WEEKDAYS } from "./timing";

type Props = { timing: Timing; zone: string; onTiming: (timing: Timing) => void; onZone: (zone: string) => void };

const EVERY = {
  hour: "Hour",
  day: "Day",
  weekday: "Monday to Friday",
  week: "Week",
  month: "Month",
  cron: "By a cron line",
};
const choices = (labels: Record<string, string>) => Object.entries(labels).map(([value, label]) => ({ value, label }));

export function TimingFields({ timing, zone, onTiming, onZone }: Props) {
  const { every, time } = timing;
  const set = (changes: Partial<Timing>) => onTiming({ ...timing, cron: cronOf(timing), ...changes });
  return (
    <Group gap="xs" align="flex-start">
      <Select
        label="Every"
        w={170}
        data={choices(EVERY)}
        value={every}
        onChange={(chosen) => set({ every: chosen as Every })}
      />
      {every === "week" && (
        <Select
          label="On"
          w={140}
          data={choices(WEEKDAYS)}
          value={timing.weekday}
          onChange={(weekday) => set({ weekday: weekday ?? "mon" })}
        />
      )}
      {every === "month" && (
        <NumberInput
          label="On day"
          w={90}
          min={1}
          max={31}
          value={timing.day}
          onChange={(day) => set({ day: Number(day) })}
        />
      )}
      {every === "hour" && (
        <NumberInput
          label="At minute"
          w={100}
          min={0}
          max={59}
          value={Number(time.slice(3))}
          onChange={(minute) => set({ time: `00:${minute || 0}` })}
        />
      )}
      {every === "cron" && (
        <TextInput
          label="Cron line"
          description="Minute, hour, day, month, weekday"
          w={220}
          classNames={{ input: "mono" }}
          value={timing.cron}
          onChange={(event) => set({ cron: event.target.value })}
        />
      )}
      {every !== "hour" && every !== "cron" && (
        <TextInput
          label="At"
          type="time"
          w={130}
          value={time}
          onChange={(event) => set({ time: event.target.value })}
        />
      )}
      <Select
        label="Time zone"
        w={210}
        searchable
        limit={50}
        data={[...new Set([zone, "UTC", ...Intl.supportedValuesOf("timeZone")])]}
        value={zone}
        onChange={(chosen) => onZone(chosen ?? zone)}
      />
    </Group>
  );
}

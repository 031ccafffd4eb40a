import { ActionIcon, Anchor, Button, Group, SimpleGrid, Text } from "@mantine/core";
import { IconChevronLeft, IconChevronRight } from "@tabler/icons-react";
import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { Link } from "react-router";
import { type Api, api, body } from "../api/client";
import { counted } from "../parts/format";
import { Panel } from "../parts/Panel";
import { Pending, Problem } from "../parts/Problem";
import { useAddressState } from "../parts/useAddressState";
import { useAllows } from "../projects/scope";
import { BackfillDialog } from "./BackfillDialog";
import { dayInWords, daysBetween, lastDayOf, monthAfter } from "./days";
import { Legend, Month } from "./Month";

const MONTHS = 3;

/** The calendar of a job's run dates, in which days are picked for a backfill. */
export function RunCalendar({ job }: { job: Api["JobSummary"] }) {
  const [address, setAddress] = useAddressState();
  const mayOperate = useAllows()("operate", job.owner);
  const [picked, setPicked] = useState<string[]>([]);
  const [asking, setAsking] = useState<"picked" | "range">();
  const [today, setToday] = useState(new Date().toISOString().slice(0, 10));
  const last = address.get("month")?.match(/^2\d{3}-(0[1-9]|1[0-2])$/)?.[0] ?? today.slice(0, 7);
  const query = { first: `${monthAfter(last, 1 - MONTHS)}-01`, last: lastDayOf(last) };
  const { data: calendar, error } = useQuery({
    queryKey: ["calendar", job.id, last, job.latest_run?.id, job.latest_run?.status, job.next_at],
    queryFn: () => body(api.GET("/api/jobs/{job}/calendar", { params: { path: { job: job.id }, query } })),
    placeholderData: keepPreviousData,
  });
  if (!calendar) return <Pending error={error} />;
  // The schedule's zone may be in another day than UTC is.
  if (calendar.today !== today) setToday(calendar.today);

  const { days } = calendar;
  const months = [...new Set(days.map(({ day }) => day.slice(0, 7)))];
  const canRun = ({ day, due }: Api["CalendarDay"]) => (calendar.has_cron ? due > 0 : day <= today);
  const gaps = days.filter((each) => canRun(each) && ["missing", "failed"].includes(each.status));
  const lone = picked.length === 1 ? days.find(({ day }) => day === picked[0]) : undefined;

  function pick(day: string, isRange: boolean) {
    const from = picked.at(-1);
    // Whoever cannot run a day picks one only to open its run.
    if (!mayOperate) setPicked([day]);
    else if (isRange && from) setPicked([...new Set([...picked, ...daysBetween(from, day)])]);
    else setPicked(picked.includes(day) ? picked.filter((each) => each !== day) : [...picked, day]);
  }

  const turn = (label: string, step: number, Icon: typeof IconChevronLeft) => (
    <ActionIcon
      variant="default"
      aria-label={label}
      disabled={step > 0 && last >= today.slice(0, 7)}
      onClick={() => setAddress({ month: monthAfter(last, step) })}
    >
      <Icon size={16} />
    </ActionIcon>
  );
  return (
    <>
      <Panel
        title="Run dates"
        note={`Days in ${calendar.time_zone}.${mayOperate ? " Pick days to run the job for them. Shift picks a range." : " Pick a day to find its run."}`}
        actions={
          <>
            {turn("Earlier month", -1, IconChevronLeft)}
            {turn("Later month", 1, IconChevronRight)}
          </>
        }
      >
        <Problem of={error} mild />
        <SimpleGrid cols={{ base: 1, sm: MONTHS }} spacing="xl">
          {months.map((month) => (
            <Month
              key={month}
              {...{ month, today, picked }}
              days={days.filter(({ day }) => day.startsWith(month))}
              canPick={(each) => (mayOperate && canRun(each)) || Boolean(each.run)}
              onPick={pick}
            />
          ))}
        </SimpleGrid>
        <Legend />
        <Group gap="xs">
          {mayOperate && (
            <>
              <Button disabled={!picked.length} onClick={() => setAsking("picked")}>
                {picked.length ? `Run ${counted(picked.length, "day")}…` : "Run the picked days…"}
              </Button>
              <Button variant="default" disabled={!gaps.length} onClick={() => setPicked(gaps.map(({ day }) => day))}>
                Pick the gaps
              </Button>
              <Button variant="default" onClick={() => setAsking("range")}>
                Backfill a range…
              </Button>
            </>
          )}
          {picked.length > 0 && (
            <Button variant="subtle" onClick={() => setPicked([])}>
              Clear
            </Button>
          )}
          {lone?.run && (
            <Text ml="auto">
              <Anchor component={Link} to={`/runs/${lone.run}`}>
                The latest run for {dayInWords(lone.day)}
              </Anchor>
            </Text>
          )}
        </Group>
      </Panel>
      {asking && (
        <BackfillDialog
          {...{ job, today }}
          dates={asking === "picked" ? picked.toSorted() : undefined}
          onStarted={() => setPicked([])}
          onClose={() => setAsking(undefined)}
        />
      )}
    </>
  );
}

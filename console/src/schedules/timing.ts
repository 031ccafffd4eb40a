/** A cron line as the plain picker has it, where it can be said so plainly. */

export type Every = "hour" | "day" | "weekday" | "week" | "month" | "cron";
export type Timing = { every: Every; time: string; weekday: string; day: number; cron: string };

export const WEEKDAYS = {
  mon: "Monday",
  tue: "Tuesday",
  wed: "Wednesday",
  thu: "Thursday",
  fri: "Friday",
  sat: "Saturday",
  sun: "Sunday",
};

export function timingOf(cron?: string | null): Timing {
  const usual: Timing = {
    every: cron ? "cron" : "day",
    time: "09:00",
    weekday: "mon",
    day: 1,
    cron: cron ?? "0 9 * * *",
  };
  const [minute = "", hour = "", day = "", , weekday = ""] = usual.cron.split(" ");
  const read = {
    ...usual,
    time: `${(hour === "*" ? "0" : hour).padStart(2, "0")}:${minute.padStart(2, "0")}`,
    weekday: weekday in WEEKDAYS ? weekday : usual.weekday,
    day: Number(day) || 1,
  };
  const every = (["hour", "day", "weekday", "week", "month"] as const).find(
    (each) => cronOf({ ...read, every: each }) === usual.cron,
  );
  return every ? { ...read, every } : usual;
}

export function cronOf({ every, time, weekday, day, cron }: Timing): string {
  const [hour, minute] = time.split(":").map(Number);
  const rest = {
    hour: "* * * *",
    day: `${hour} * * *`,
    weekday: `${hour} * * mon-fri`,
    week: `${hour} * * ${weekday}`,
    month: `${hour} ${day} * *`,
  };
  return every === "cron" ? cron : `${minute} ${rest[every]}`;
}

export function ownZone(): string {
  return Intl.DateTimeFormat().resolvedOptions().timeZone;
}

export function inZone(at: string, timeZone: string): string {
  return new Date(at).toLocaleString("en-GB", {
    timeZone,
    weekday: "short",
    day: "numeric",
    month: "short",
    year: "numeric",
    hour: "2-digit",
    minute: "2-digit",
  });
}

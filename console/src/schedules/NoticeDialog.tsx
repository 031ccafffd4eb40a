import { Checkbox, Group, PasswordInput, SegmentedControl, Select, TagsInput } from "@mantine/core";
import { useState } from "react";
import { type Api, api, body, useChange } from "../api/client";
import { isUsable, useConnections } from "../connections/kinds";
import { Dialog } from "../parts/Dialog";
import { TimingFields } from "./TimingFields";
import { cronOf, ownZone, timingOf } from "./timing";

type Event = Api["Notice"]["events"][number];

export const EVENTS: Record<Event, string> = {
  failure: "It fails",
  success: "It succeeds",
  rejects: "It has bad rows",
  late: "No file has been loaded in time",
};

export function NoticeDialog({ job, onClose }: { job: Api["JobSummary"]; onClose: () => void }) {
  const [events, setEvents] = useState<Event[]>(["failure"]);
  const [way, setWay] = useState("Mail");
  const [recipients, setRecipients] = useState<string[]>([]);
  const [timing, setTiming] = useState(timingOf());
  const [zone, setZone] = useState(ownZone());
  const usable = useConnections().data?.filter((each) => isUsable(each, job.owner, ["mail"]));
  const servers = [...new Set(usable?.map(({ name }) => name))];
  const add = useChange(
    (form: FormData) => {
      const to =
        way === "Mail"
          ? { connection: String(form.get("connection")) || null, recipients }
          : { webhook: String(form.get("webhook")) };
      const late = events.includes("late") ? { expected_by: cronOf(timing), time_zone: zone } : {};
      return body(
        api.POST("/api/jobs/{job}/notices", { params: { path: { job: job.id } }, body: { events, ...to, ...late } }),
      );
    },
    { inForm: true, onSuccess: onClose },
  );
  return (
    <Dialog title="Add a notice" verb="Add" size={720} change={add} onSubmit={add.mutate} onClose={onClose}>
      <Checkbox.Group label="When" value={events} onChange={(chosen) => setEvents(chosen as Event[])}>
        <Group mt={6}>
          {Object.entries(EVENTS).map(([value, label]) => (
            <Checkbox key={value} {...{ value, label }} />
          ))}
        </Group>
      </Checkbox.Group>
      {events.includes("late") && <TimingFields {...{ timing, zone }} onTiming={setTiming} onZone={setZone} />}
      <SegmentedControl w="fit-content" data={["Mail", "Webhook"]} value={way} onChange={setWay} />
      {way === "Mail" ? (
        <>
          <Select
            key={servers[0]}
            label="Mail server"
            name="connection"
            data={servers}
            defaultValue={servers[0]}
            description={usable?.length === 0 && "You have none yet. Add one under Connections."}
          />
          <TagsInput label="Recipients" splitChars={[",", ";", " "]} value={recipients} onChange={setRecipients} />
        </>
      ) : (
        <PasswordInput
          label="Address"
          name="webhook"
          required
          autoComplete="off"
          description="It gets a POST with JSON, and is kept encrypted."
        />
      )}
    </Dialog>
  );
}

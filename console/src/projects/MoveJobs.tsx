import { Autocomplete, Button, Checkbox, Text } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { notifications } from "@mantine/notifications";
import { IconArrowRight } from "@tabler/icons-react";
import { useUsers } from "../admin/useUsers";
import { type Api, api, body, useChange } from "../api/client";
import { Dialog } from "../parts/Dialog";
import { counted, listed } from "../parts/format";
import { useAllows, useProjects } from "./scope";

type Job = Api["JobSummary"];

export function showMoved({ to, jobs, is_offer, notes }: Api["Moved"]) {
  const title = is_offer ? `Offered ${listed(jobs)} to ${to}` : `Moved ${listed(jobs)} to ${to}`;
  const message = is_offer ? "Nothing changes until they accept." : notes.join(" ");
  notifications.show({ color: "teal", title, message, autoClose: notes.length === 0 });
}

export function MoveJobs({ jobs }: { jobs: Job[] }) {
  const allows = useAllows();
  const [isOpen, dialog] = useDisclosure();
  if (!jobs.length || !jobs.every(({ owner }) => allows("manage", owner))) return null;
  return (
    <>
      <Button variant="default" leftSection={<IconArrowRight size={16} />} onClick={dialog.open}>
        Move
      </Button>
      {isOpen && <MoveDialog jobs={jobs} onClose={dialog.close} />}
    </>
  );
}

function MoveDialog({ jobs, onClose }: { jobs: Job[]; onClose: () => void }) {
  const projects = (useProjects().data ?? []).filter(({ actions }) => actions.includes("edit"));
  const users = (useUsers().data ?? []).filter(({ is_active }) => is_active);
  const others = (owners: { name: string }[]) =>
    owners.map(({ name }) => name).filter((name) => name !== jobs[0]?.owner);
  const move = useChange(
    (form: FormData) => {
      const choices = { with_related: form.has("related"), copy_connections: form.has("copy") };
      const given = { jobs: jobs.map(({ id }) => id), to: String(form.get("to")).trim(), ...choices };
      return body(api.POST("/api/job-moves", { body: { ...given, based_on: jobs[0]?.owner } }));
    },
    {
      inForm: true,
      onSuccess(moved) {
        showMoved(moved);
        onClose();
      },
    },
  );
  return (
    <Dialog
      title={`Move ${jobs.length === 1 ? jobs[0]?.name : counted(jobs.length, "job")}`}
      submitLabel="Move"
      change={move}
      onSubmit={move.mutate}
      onClose={onClose}
    >
      <Text c="dimmed">
        A job keeps its versions, runs, schedule and notices, and gets a copy of its uploads. From then on it runs with
        its new owner's connections and folders.
      </Text>
      <Autocomplete
        name="to"
        label="To"
        placeholder="A project or a user"
        required
        withAsterisk={false}
        data={[
          { group: "Projects", items: others(projects) },
          { group: "Users", items: others(users) },
        ]}
      />
      <Checkbox
        name="copy"
        label="Copy the connections that the new owner lacks"
        description="Any job of the new owner can then use those logins."
      />
      <Checkbox
        name="related"
        label="Move related jobs too"
        description="Jobs that call or follow each other must have one owner."
      />
    </Dialog>
  );
}

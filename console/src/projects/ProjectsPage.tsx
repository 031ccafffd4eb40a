import { Anchor, Button, Paper, Text, TextInput } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { Link, useNavigate } from "react-router";
import { api, body, useChange } from "../api/client";
import { addressIn } from "../api/project";
import { Dialog } from "../parts/Dialog";
import { Empty } from "../parts/Empty";
import { capital, counted } from "../parts/format";
import { Page } from "../parts/Page";
import { Pending } from "../parts/Problem";
import { Rows } from "../parts/Rows";
import { useMe } from "../shell/session";
import { useProjects } from "./scope";

export function ProjectsPage() {
  const [me, navigate] = [useMe(), useNavigate()];
  const { data, error } = useProjects();
  const [isAdding, dialog] = useDisclosure();
  const add = useChange(
    (form: FormData) => body(api.POST("/api/projects", { body: { name: String(form.get("name")) } })),
    { inForm: true, onSuccess: ({ name }) => navigate(`/projects/${name}`) },
  );
  return (
    <Page
      section="Data Loading"
      title="Projects"
      actions={me.is_admin && <Button onClick={dialog.open}>New project</Button>}
    >
      <Text c="dimmed">
        A project has its own jobs, connections, uploads and folders. Its members share them, and its jobs go on when a
        member leaves.
      </Text>
      <Paper style={{ overflowX: "auto" }}>
        {!data && <Pending error={error} />}
        {data?.length === 0 && (
          <Empty title={me.is_admin ? "No projects yet" : "You are in no project"}>
            {me.is_admin ? "Make one for each team." : "An Admin makes projects, and a project's owner adds members."}
          </Empty>
        )}
        {data && data.length > 0 && (
          <Rows
            label="Projects"
            rows={data}
            keyOf={({ name }) => name}
            columns={[
              {
                title: "Name",
                cell: ({ name }) => (
                  <Anchor component={Link} to={`/projects/${name}`} fw={550}>
                    {name}
                  </Anchor>
                ),
              },
              { title: "Your role", cell: ({ role }) => (me.is_admin || !role ? "Admin" : capital(role)) },
              {
                title: "Jobs",
                cell: ({ name, jobs }) => <Anchor href={addressIn(name, "/jobs")}>{counted(jobs, "job")}</Anchor>,
              },
            ]}
          />
        )}
      </Paper>
      {isAdding && (
        <Dialog title="New project" submitLabel="Make" change={add} onSubmit={add.mutate} onClose={dialog.close}>
          <TextInput name="name" label="Name" description="Letters, digits and _ . -" data-autofocus />
        </Dialog>
      )}
    </Page>
  );
}

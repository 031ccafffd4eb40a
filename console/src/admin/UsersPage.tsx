import { Button, Checkbox, Paper, PasswordInput, Switch, Text, TextInput } from "@mantine/core";
import { useState } from "react";
import { type Api, api, body, useChange } from "../api/client";
import { Dialog } from "../parts/Dialog";
import { Page } from "../parts/Page";
import { Pending, Problem } from "../parts/Problem";
import { ACTIONS, Rows } from "../parts/Rows";
import { useMe } from "../shell/session";
import { useUsers } from "./useUsers";

function changeUser({ name, ...change }: Api["UserChange"] & { name: string }) {
  return body(api.PATCH("/api/users/{name}", { params: { path: { name } }, body: change }));
}

export function UsersPage() {
  const me = useMe();
  const { data, error } = useUsers();
  const [edited, setEdited] = useState<Api["User"] | "new">();
  const change = useChange(changeUser);
  if (!me.is_admin) return <Problem of="Only an Admin can manage users." />;

  const toggle = (title: string, key: "is_admin" | "is_active") => ({
    title,
    cell: (user: Api["User"]) => (
      <Switch
        aria-label={`${user.name} is ${title}`}
        checked={user[key]}
        onChange={() => change.mutate({ name: user.name, [key]: !user[key] })}
      />
    ),
  });
  return (
    <Page section="Admin" title="Users" actions={<Button onClick={() => setEdited("new")}>Add user</Button>}>
      <Text c="dimmed">
        A user manages their own jobs; an Admin, everyone's. Someone who is not active cannot sign in, and their jobs
        cannot run.
      </Text>
      <Paper>
        {data ? (
          <Rows
            label="Users"
            rows={data}
            keyOf={(user) => user.id}
            columns={[
              { title: "Name", cell: (user) => <Text fw={550}>{user.name}</Text> },
              toggle("Admin", "is_admin"),
              toggle("Active", "is_active"),
              {
                ...ACTIONS,
                cell: (user) => (
                  <Button size="compact-sm" variant="subtle" onClick={() => setEdited(user)}>
                    Set password
                  </Button>
                ),
              },
            ]}
          />
        ) : (
          <Pending error={error} />
        )}
      </Paper>
      {edited && <UserDialog user={edited === "new" ? undefined : edited} onClose={() => setEdited(undefined)} />}
    </Page>
  );
}

function UserDialog({ user, onClose }: { user?: Api["User"]; onClose: () => void }) {
  const save = useChange(
    (form: FormData) => {
      const password = String(form.get("password"));
      if (user) return changeUser({ name: user.name, password });
      return body(
        api.POST("/api/users", { body: { name: String(form.get("name")), password, is_admin: form.has("admin") } }),
      );
    },
    { inForm: true, onSuccess: onClose },
  );
  return (
    <Dialog
      title={user ? `Password of ${user.name}` : "Add user"}
      verb="Save"
      change={save}
      onSubmit={save.mutate}
      onClose={onClose}
    >
      {!user && <TextInput name="name" label="Name" autoComplete="off" data-autofocus />}
      <PasswordInput
        name="password"
        label="Password"
        description="At least 10 characters."
        autoComplete="new-password"
      />
      {!user && <Checkbox name="admin" label="Admin" />}
    </Dialog>
  );
}

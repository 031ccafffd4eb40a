import { Button, Checkbox, Group, Paper, PasswordInput, Switch, Text, TextInput } from "@mantine/core";
import { useState } from "react";
import { type Api, api, body, useChange } from "../api/client";
import { Dialog } from "../parts/Dialog";
import { Page } from "../parts/Page";
import { Pending } from "../parts/Problem";
import { ACTIONS, Rows } from "../parts/Rows";
import { useMe } from "../shell/session";
import { UserTokens } from "./UserTokens";
import { useUsers } from "./useUsers";

function changeUser({ name, ...change }: Api["UserChange"] & { name: string }) {
  return body(api.PATCH("/api/users/{name}", { params: { path: { name } }, body: change }));
}

type Opened =
  { dialog: "add" } | { dialog: "password" | "tokens" | "deactivate" | "step down" | "sign-on"; user: Api["User"] };

export function UsersPage() {
  const me = useMe();
  const { data, error } = useUsers();
  const [opened, setOpened] = useState<Opened>();
  const close = () => setOpened(undefined);
  const change = useChange(changeUser);
  const confirmed = useChange(changeUser, { inForm: true, onSuccess: close });

  const adminSwitch = (user: Api["User"]) => (
    <Switch
      aria-label={`${user.name} is Admin`}
      checked={user.is_admin}
      onChange={() =>
        user.id === me.id
          ? setOpened({ dialog: "step down", user })
          : change.mutate({ name: user.name, is_admin: !user.is_admin })
      }
    />
  );
  const activeSwitch = (user: Api["User"]) => (
    <Switch
      aria-label={`${user.name} is Active`}
      checked={user.is_active}
      disabled={user.id === me.id}
      onChange={() =>
        user.is_active ? setOpened({ dialog: "deactivate", user }) : change.mutate({ name: user.name, is_active: true })
      }
    />
  );
  const signOnSwitch = (user: Api["User"]) => (
    <Switch
      aria-label={`${user.name} uses sign-on`}
      checked={user.uses_sign_on}
      onChange={() => setOpened({ dialog: "sign-on", user })}
    />
  );
  return (
    <Page
      section="Admin"
      title="Users"
      actions={<Button onClick={() => setOpened({ dialog: "add" })}>Add user</Button>}
    >
      <Text c="dimmed">
        A user manages their own jobs; an Admin, everyone's. Someone who is not active cannot sign in, and their
        personal jobs cannot run.
      </Text>
      <Paper style={{ overflowX: "auto" }}>
        {data ? (
          <Rows
            label="Users"
            wraps
            rows={data}
            keyOf={(user) => user.id}
            columns={[
              { title: "Name", cell: (user) => <Text fw={550}>{user.name}</Text> },
              { title: "Admin", cell: adminSwitch, isLabelled: true },
              { title: "Active", cell: activeSwitch, isLabelled: true },
              { title: "Sign-on", cell: signOnSwitch, isLabelled: true },
              {
                ...ACTIONS,
                cell: (user) => (
                  <Group gap="xs" justify="flex-end" wrap="nowrap">
                    <Button size="compact-sm" variant="subtle" onClick={() => setOpened({ dialog: "tokens", user })}>
                      API tokens
                    </Button>
                    <Button size="compact-sm" variant="subtle" onClick={() => setOpened({ dialog: "password", user })}>
                      Set password
                    </Button>
                  </Group>
                ),
              },
            ]}
          />
        ) : (
          <Pending error={error} />
        )}
      </Paper>
      {opened?.dialog === "add" && <UserDialog onClose={close} />}
      {opened?.dialog === "password" && <UserDialog user={opened.user} onClose={close} />}
      {opened?.dialog === "tokens" && <UserTokens name={opened.user.name} onClose={close} />}
      {opened?.dialog === "deactivate" && (
        <Dialog
          title={`Deactivate ${opened.user.name}?`}
          submitLabel="Deactivate"
          dangerous
          change={confirmed}
          onSubmit={() => confirmed.mutate({ name: opened.user.name, is_active: false })}
          onClose={close}
        >
          <Text>
            Their personal jobs stop running, and projects' jobs go on. They are signed out, and their API tokens are
            revoked for good.
          </Text>
        </Dialog>
      )}
      {opened?.dialog === "sign-on" && (
        <Dialog
          title={`Turn sign-on ${opened.user.uses_sign_on ? "off" : "on"} for ${opened.user.name}?`}
          submitLabel={opened.user.uses_sign_on ? "Turn off" : "Turn on"}
          change={confirmed}
          onSubmit={() => confirmed.mutate({ name: opened.user.name, uses_sign_on: !opened.user.uses_sign_on })}
          onClose={close}
        >
          <Text>
            {opened.user.uses_sign_on
              ? "They will need a password. They are signed out, their API tokens are revoked, and their groups are forgotten."
              : `The first person whom the identity provider calls ${opened.user.name} gets this account.`}
          </Text>
        </Dialog>
      )}
      {opened?.dialog === "step down" && (
        <Dialog
          title="Give up your Admin rights?"
          submitLabel="Give them up"
          dangerous
          change={confirmed}
          onSubmit={() => confirmed.mutate({ name: me.name, is_admin: false })}
          onClose={close}
        >
          <Text>
            Only another Admin can give them back. Your jobs will reach only the folders that are open to you.
          </Text>
        </Dialog>
      )}
    </Page>
  );
}

function UserDialog({ user, onClose }: { user?: Api["User"]; onClose: () => void }) {
  const save = useChange(
    (form: FormData) => {
      const password = String(form.get("password"));
      if (user) return changeUser({ name: user.name, password });
      const choices = { is_admin: form.has("admin"), uses_sign_on: form.has("sign-on") };
      return body(
        api.POST("/api/users", { body: { name: String(form.get("name")), password: password || null, ...choices } }),
      );
    },
    { inForm: true, onSuccess: onClose },
  );
  return (
    <Dialog
      title={user ? `Password of ${user.name}` : "Add user"}
      submitLabel="Save"
      change={save}
      onSubmit={save.mutate}
      onClose={onClose}
    >
      {!user && <TextInput name="name" label="Name" autoComplete="off" required withAsterisk={false} data-autofocus />}
      <PasswordInput
        name="password"
        label="Password"
        description="At least 10 characters."
        autoComplete="new-password"
      />
      {user && <Text c="dimmed">This signs them out everywhere, revokes their API tokens and ends a lock-out.</Text>}
      {!user && (
        <Checkbox name="sign-on" label="Uses sign-on" description="They can then do without the field above." />
      )}
      {!user && <Checkbox name="admin" label="Admin" />}
    </Dialog>
  );
}

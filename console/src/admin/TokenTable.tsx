import { Alert, Button, Code, CopyButton, Group, Text } from "@mantine/core";
import { useState } from "react";
import { type Api, useChange } from "../api/client";
import { Dialog } from "../parts/Dialog";
import { capital, moment } from "../parts/format";
import { ACTIONS, Rows } from "../parts/Rows";

export function NewToken({ token }: { token: string }) {
  return (
    <Alert color="teal" title="Copy the token now. It is not shown again.">
      <Group>
        <Code>{token}</Code>
        <CopyButton value={token}>
          {({ copied, copy }) => (
            <Button size="xs" variant="default" onClick={copy}>
              {copied ? "Copied" : "Copy"}
            </Button>
          )}
        </CopyButton>
      </Group>
    </Alert>
  );
}

function Expiry({ at }: { at: string | null }) {
  if (!at) return "Never";
  return new Date(at) > new Date() ? moment(at) : <Text c="red">Expired {moment(at)}</Text>;
}

type Props = {
  tokens: Api["ApiToken"][];
  revoke: (id: number) => Promise<unknown>;
  /** For taking a new token off the page. Revoking the one that it replaces must leave it there to be copied. */
  onNewestRevoked?: () => void;
};

export function TokenTable({ tokens, revoke, onNewestRevoked }: Props) {
  const [asked, setAsked] = useState<Api["ApiToken"]>();
  const revoking = useChange(revoke, {
    inForm: true,
    onSuccess(_, revoked) {
      setAsked(undefined);
      if (tokens.every(({ id }) => id <= revoked)) onNewestRevoked?.();
    },
  });
  return (
    <>
      <Rows
        label="API tokens"
        wraps
        rows={tokens}
        keyOf={(token) => token.id}
        columns={[
          { title: "Name", className: "as-written", cell: (token) => token.name },
          ...(tokens.some(({ role }) => role)
            ? [{ title: "Role", cell: ({ role }: Api["ApiToken"]) => capital(role ?? "") }]
            : []),
          { title: "Made", cell: (token) => moment(token.created_at) },
          { title: "Expires", cell: (token) => <Expiry at={token.expires_at} /> },
          {
            ...ACTIONS,
            cell: (token) => (
              <Button size="compact-sm" variant="subtle" color="red" onClick={() => setAsked(token)}>
                Revoke
              </Button>
            ),
          },
        ]}
      />
      {asked && (
        <Dialog
          title={`Revoke ${asked.name}?`}
          submitLabel="Revoke"
          dangerous
          change={revoking}
          onSubmit={() => revoking.mutate(asked.id)}
          onClose={() => setAsked(undefined)}
        >
          <Text>Whatever uses this token is refused from now on. A revoked token cannot be brought back.</Text>
        </Dialog>
      )}
    </>
  );
}

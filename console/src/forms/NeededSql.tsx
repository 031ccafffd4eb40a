import { Alert, Button, Textarea } from "@mantine/core";
import { useState } from "react";
import { api, body, queries, useChange } from "../api/client";
import { Problem } from "../parts/Problem";

type Props = { sql: string; database: string; edits?: string };

/** The CREATE or ALTER that an output's table needs. It may be changed before it is run. */
export function NeededSql({ sql: offered, database, edits }: Props) {
  const [sql, setSql] = useState(offered);
  const run = useChange(() => body(api.POST("/api/statements", { body: { database, sql, edits } })), {
    inForm: true,
    onSuccess: () => queries.invalidateQueries({ queryKey: ["preview", "columns"] }),
  });
  return (
    <Alert color="yellow" title="The table needs this SQL" p="sm">
      <Textarea
        aria-label="SQL that the table needs"
        autosize
        maxRows={9}
        classNames={{ input: "mono" }}
        value={sql}
        onChange={(event) => setSql(event.target.value)}
      />
      <Problem of={run.error} />
      <Button
        size="xs"
        mt="xs"
        variant="default"
        loading={run.isPending || run.isSuccess}
        onClick={() => run.mutate(undefined)}
      >
        Run this SQL
      </Button>
    </Alert>
  );
}

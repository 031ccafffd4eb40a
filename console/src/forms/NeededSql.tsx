import { Text, Textarea } from "@mantine/core";
import { api, body, queries, useChange } from "../api/client";
import { Dialog } from "../parts/Dialog";

type Props = { sql: string; database: string; edits?: string; onClose: () => void };

/** The CREATE or ALTER that an output's table needs. */
export function NeededSql({ sql: offered, database, edits, onClose }: Props) {
  // Also after a refusal, since someone else may have made the table.
  function checkAgain() {
    void queries.invalidateQueries({ queryKey: ["preview", "columns"] });
    onClose();
  }
  const run = useChange((sql: string) => body(api.POST("/api/statements", { body: { database, sql, edits } })), {
    inForm: true,
    onSuccess: checkAgain,
  });
  return (
    <Dialog
      title="The table needs this SQL"
      submitLabel="Run this SQL"
      size="lg"
      change={run}
      onSubmit={(form) => run.mutate(String(form.get("sql")))}
      onClose={checkAgain}
    >
      <Text c="dimmed">It runs in {database}. You may change it first.</Text>
      <Textarea
        aria-label="SQL"
        name="sql"
        autosize
        maxRows={18}
        classNames={{ input: "mono" }}
        defaultValue={offered}
      />
    </Dialog>
  );
}

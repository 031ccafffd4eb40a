import { Badge, Button, Checkbox, Group, Text, Textarea } from "@mantine/core";
import { notifications } from "@mantine/notifications";
import { useEffect, useState } from "react";
import { type Api, api, body, queries, useChange } from "../api/client";
import { counted, fileName, number } from "../parts/format";
import { Panel } from "../parts/Panel";
import { Problem } from "../parts/Problem";
import { Rows } from "../parts/Rows";
import { useRun } from "./useRun";

type Props = { run: string; target: number; books: Api["TableBooks"] };

export function OpenRejects({ run, target, books }: Props) {
  const [corrections, setCorrections] = useState<Record<number, string>>({});
  const [usesLatestJob, setUsesLatestJob] = useState(false);
  const start = useChange(() => {
    const wanted = { target, corrections, uses_latest_job: usesLatestJob };
    return body(api.POST("/api/runs/{run}/replays", { params: { path: { run } }, body: wanted }));
  });
  const replay = useRun(start.data?.id).data;
  const counts = replay?.status === "succeeded" ? replay.counts : null;

  useEffect(() => {
    if (!counts) return;
    const message = `${counted(counts.read - counts.rejected, "row")} went through, and ${number(counts.rejected)} failed again.`;
    notifications.show({ color: counts.rejected ? "yellow" : "teal", title: "Replayed", message });
    void queries.invalidateQueries({ queryKey: ["preview", "books"] }).then(() => setCorrections({}));
  }, [counts]);

  const open = books.causes.reduce((sum, cause) => sum + cause.count, 0);
  const mended = Object.keys(corrections).length;
  if (!open) return <Panel title="Rejects" note={`None of this run's is still open in ${books.table}.`} />;
  return (
    <Panel
      title="Rejects"
      note={`${number(open)} open in ${books.table}. Mend a row's text, and replay it. Each loads at most once.`}
      flush
      actions={
        <>
          <Checkbox
            label="With the job as it is now"
            size="xs"
            checked={usesLatestJob}
            onChange={(event) => setUsesLatestJob(event.target.checked)}
          />
          <Button
            size="xs"
            loading={start.isPending || Boolean(start.data && !replay?.finished_at)}
            onClick={() => start.mutate(undefined)}
          >
            {mended ? `Replay ${number(mended)} mended` : "Replay all"}
          </Button>
        </>
      }
    >
      <Problem of={replay?.error} />
      {books.causes.map((cause) => (
        <div key={`${cause.column} ${cause.reason}`}>
          <Group gap="xs" px="md" py="xs" bg="var(--page)" wrap="nowrap">
            <Badge color="orange" miw="max-content">
              {number(cause.count)}
            </Badge>
            {cause.column && <Text fw={600}>{cause.column}</Text>}
            <Text>{cause.reason}</Text>
            {cause.count > cause.rejects.length && <Text c="dimmed">(the first {cause.rejects.length})</Text>}
          </Group>
          <Rows
            label={cause.reason}
            dense
            bare
            rows={cause.rejects}
            keyOf={(reject) => reject.number}
            columns={[
              { title: "Place", width: 260, cell: (reject) => `${fileName(reject.file)}, line ${number(reject.line)}` },
              {
                title: "Text",
                cell: (reject) => (
                  <Textarea
                    aria-label={`Text of line ${reject.line}`}
                    title={reject.reason}
                    autosize
                    maxRows={8}
                    size="xs"
                    spellCheck={false}
                    classNames={{ input: "mono" }}
                    value={corrections[reject.number] ?? reject.text}
                    onChange={(event) => setCorrections({ ...corrections, [reject.number]: event.target.value })}
                  />
                ),
              },
            ]}
          />
        </div>
      ))}
    </Panel>
  );
}

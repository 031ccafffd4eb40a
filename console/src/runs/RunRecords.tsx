import { Box } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { type Api, api, body } from "../api/client";
import { bytes, number } from "../parts/format";
import { Panel } from "../parts/Panel";
import { Pending } from "../parts/Problem";
import { Rows } from "../parts/Rows";
import { RejectList } from "../rejects/RejectList";

/** What a committed run left in its target: its open rejects, and its receipts. */
export function RunRecords({ run }: { run: Api["RunDetail"] }) {
  const records = useQuery({
    queryKey: ["preview", "records", run.id, run.undone_by],
    queryFn: () => body(api.GET("/api/runs/{run}/books", { params: { path: { run: run.id } } })),
    refetchOnWindowFocus: false,
  });
  if (!records.data) return <Pending error={records.error} />;
  const receipts = records.data.flatMap(({ table, receipts }) => receipts.map((receipt) => ({ table, ...receipt })));
  return (
    <>
      {records.data.map(
        ({ table, reject_table, receipts }) =>
          reject_table !== null &&
          receipts.some((receipt) => receipt.rejected) && (
            <RejectList key={table} id={reject_table} owner={run.owner} table={table} run={run.id} hasJob />
          ),
      )}
      {receipts.length > 0 && (
        <Panel title="Receipts" note="Committed with the rows, so that each file loads once." flush>
          <Rows
            label="Receipts"
            rows={receipts}
            columns={[
              {
                title: "Receipt",
                cell: (each) =>
                  `${each.table} #${each.number}${each.replay_of ? `, replay of #${each.replay_of}` : ""}`,
              },
              { title: "File", className: "as-written", cell: (each) => <Box miw={160}>{each.file}</Box> },
              { title: "Size", className: "number", cell: (each) => each.size !== null && bytes(each.size) },
              { title: "Rows", className: "number", cell: (each) => number(each.rows) },
              { title: "Rejected", className: "number", cell: (each) => number(each.rejected) },
              {
                title: "SHA-256",
                className: "mono",
                cell: (each) => <span title={each.sha256 ?? ""}>{each.sha256?.slice(0, 12)}</span>,
              },
            ]}
          />
        </Panel>
      )}
    </>
  );
}

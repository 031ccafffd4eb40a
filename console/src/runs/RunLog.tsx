import { Box, Text } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { type Api, api, body, queries } from "../api/client";
import { Panel } from "../parts/Panel";
import { Pending } from "../parts/Problem";

const COLOURS = { info: undefined, warning: "var(--mantine-color-orange-text)", error: "var(--mantine-color-error)" };

export function RunLog({ run, isOver }: { run: string; isOver: boolean }) {
  const log = useQuery({
    // The key changes at the end, so that the last lines are fetched.
    queryKey: ["log", run, isOver],
    async queryFn({ queryKey }) {
      let lines = queries.getQueryData<Api["LogLine"][]>(queryKey) ?? [];
      for (;;) {
        const params = { path: { run }, query: { after: lines.at(-1)?.id } };
        const more = await body(api.GET("/api/runs/{run}/log", { params }));
        if (!more.length) return lines;
        lines = [...lines, ...more];
      }
    },
    placeholderData: (earlier) => earlier,
    refetchInterval: isOver ? false : 700,
  });
  return (
    <Panel title="Log">
      {/* In a reversed column, the view stays at the end as lines are added. */}
      <Box
        role="log"
        mah={360}
        display="flex"
        tabIndex={0}
        style={{ flexDirection: "column-reverse", overflowY: "auto" }}
      >
        <div className="mono">
          {log.data?.map(({ id, at, level, text }) => (
            <Text key={id} inherit c={COLOURS[level]} className="as-written" lh={1.7}>
              <Text span inherit c="dimmed">
                {new Date(at).toLocaleTimeString("en-GB")}
              </Text>
              {`  ${text}`}
            </Text>
          )) ?? <Pending error={log.error} />}
        </div>
      </Box>
    </Panel>
  );
}

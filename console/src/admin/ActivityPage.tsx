import { Button, Paper, Text } from "@mantine/core";
import { useInfiniteQuery } from "@tanstack/react-query";
import { type Api, api, body } from "../api/client";
import { Empty } from "../parts/Empty";
import { moment } from "../parts/format";
import { Page } from "../parts/Page";
import { Pending, Problem } from "../parts/Problem";
import { Rows } from "../parts/Rows";

const PAGE_SIZE = 100;

export function ActivityPage() {
  const { data, error, hasNextPage, fetchNextPage } = useInfiniteQuery({
    queryKey: ["activity"],
    queryFn: ({ pageParam }) => body(api.GET("/api/activity", { params: { query: { before: pageParam } } })),
    initialPageParam: null as number | null,
    getNextPageParam: (page) => (page.length === PAGE_SIZE ? page.at(-1)?.id : null),
  });
  const entries = data?.pages.flat();
  return (
    <Page section="Data Loading" title="Activity">
      <Paper style={{ overflowX: "auto" }}>
        {!entries && <Pending error={error} />}
        {entries?.length === 0 && (
          <Empty title="No activity yet">Changes to your jobs and projects are listed here.</Empty>
        )}
        {entries && entries.length > 0 && <ActivityTable entries={entries} />}
      </Paper>
      {data && <Problem of={error} />}
      {hasNextPage && (
        <Button variant="default" mx="auto" onClick={() => fetchNextPage()}>
          Older
        </Button>
      )}
    </Page>
  );
}

export function ActivityTable({ entries }: { entries: Api["Activity"][] }) {
  return (
    <Rows
      label="Activity"
      wraps
      rows={entries}
      keyOf={(entry) => entry.id}
      columns={[
        { title: "When", width: 230, cell: (entry) => moment(entry.at) },
        { title: "Who", width: 180, cell: (entry) => entry.actor },
        {
          title: "What",
          cell: (entry) => (
            <>
              {entry.action}{" "}
              <Text span fw={550}>
                {entry.subject}
              </Text>
            </>
          ),
        },
      ]}
    />
  );
}

import { Button, Group, Text } from "@mantine/core";
import { notifications } from "@mantine/notifications";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { type Api, api, body, useChange } from "../api/client";
import { Panel } from "../parts/Panel";
import { Problem } from "../parts/Problem";
import { ACTIONS, Rows } from "../parts/Rows";
import { useAllows } from "../projects/scope";
import { addressInWords, EVENTS, NoticeDialog, noticesOf, RemoveNoticeDialog } from "./NoticeDialog";
import { inZone } from "./timing";

export function NoticesPanel({ job }: { job: Api["JobSummary"] }) {
  const [opened, setOpened] = useState<Api["Notice"] | "new">();
  const { data: notices = [], error: listError } = useQuery({
    queryKey: ["notices", job.id],
    queryFn: () => noticesOf(job.id),
  });
  const paramsOf = (id: number) => ({ params: { path: { job: job.id, id } } });
  const [removing, setRemoving] = useState<Api["Notice"]>();
  const test = useChange((id: number) => body(api.POST("/api/jobs/{job}/notices/{id}/test", paramsOf(id))), {
    onSuccess: () => notifications.show({ color: "teal", message: "The test was sent." }),
  });
  const when = ({ events, next_at, time_zone }: Api["Notice"]) =>
    events
      .map((event) => (event === "late" && next_at ? `No file by ${inZone(next_at, time_zone)}` : EVENTS[event]))
      .join(" · ");
  const allows = useAllows();
  const isLocked = !allows("edit", job.owner);
  return (
    <>
      <Panel
        title="Notices"
        note="Who is notified, by mail or a webhook. A notice of a failure gives its cause and a link to the run."
        flush
        actions={
          !isLocked && (
            <Button size="xs" variant="default" onClick={() => setOpened("new")}>
              Add a notice
            </Button>
          )
        }
      >
        {notices.length > 0 && (
          <Rows
            label="Notices"
            wraps
            rows={notices}
            keyOf={({ id }) => id}
            columns={[
              { title: "When", cell: when },
              {
                title: "To",
                cell: (notice) => (
                  <>
                    {addressInWords(notice)}
                    {notice.error && (
                      <Text size="xs" c="var(--mantine-color-error)">
                        The last could not be sent. {notice.error}
                      </Text>
                    )}
                  </>
                ),
              },
              {
                ...ACTIONS,
                cell: (notice) => (
                  <Group gap="xs" justify="flex-end" wrap="nowrap">
                    <Button
                      size="compact-sm"
                      variant="subtle"
                      loading={test.isPending && test.variables === notice.id}
                      disabled={!allows("operate", job.owner)}
                      onClick={() => test.mutate(notice.id)}
                    >
                      Send a test
                    </Button>
                    <Button size="compact-sm" variant="subtle" disabled={isLocked} onClick={() => setOpened(notice)}>
                      Edit
                    </Button>
                    <Button
                      size="compact-sm"
                      variant="subtle"
                      color="red"
                      disabled={isLocked}
                      onClick={() => setRemoving(notice)}
                    >
                      Remove
                    </Button>
                  </Group>
                ),
              },
            ]}
          />
        )}
      </Panel>
      <Problem of={listError} />
      {removing && <RemoveNoticeDialog job={job} saved={removing} onClose={() => setRemoving(undefined)} />}
      {opened && (
        <NoticeDialog job={job} saved={opened === "new" ? undefined : opened} onClose={() => setOpened(undefined)} />
      )}
    </>
  );
}

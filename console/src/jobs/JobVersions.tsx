import { Button, Code, Select } from "@mantine/core";
import { IconDownload } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { ActivityTable } from "../admin/ActivityPage";
import { type Api, api, body } from "../api/client";
import { moment } from "../parts/format";
import { Panel } from "../parts/Panel";
import { Pending } from "../parts/Problem";
import { useAddressState } from "../parts/useAddressState";

export function JobVersions({ job }: { job: Api["JobSummary"] }) {
  const [address, setAddress] = useAddressState();
  const version = Number(address.get("version")) || job.version;
  const path = { job: job.id };
  const changes = useQuery({
    queryKey: ["changes", job.id, job.version],
    queryFn: () => body(api.GET("/api/jobs/{job}/changes", { params: { path } })),
  });
  const yaml = useQuery({
    queryKey: ["yaml", job.id, version],
    queryFn: () => body(api.GET("/api/jobs/{job}/yaml", { params: { path, query: { version } }, parseAs: "text" })),
  });
  if (!changes.data) return <Pending error={changes.error} />;
  const choices = changes.data.versions.map((each) => ({
    value: String(each.version),
    label: `Version ${each.version}, by ${each.author}, ${moment(each.created_at)}`,
  }));
  return (
    <>
      <Panel
        title="YAML"
        actions={
          <>
            <Select
              aria-label="Version"
              size="xs"
              w={400}
              maw="100%"
              data={choices}
              value={String(version)}
              onChange={(value) => setAddress({ version: value })}
            />
            <Button
              component="a"
              href={`/api/jobs/${job.id}/yaml?version=${version}`}
              size="xs"
              variant="default"
              leftSection={<IconDownload size={14} />}
            >
              Download
            </Button>
          </>
        }
      >
        {yaml.data ? <Code block>{yaml.data}</Code> : <Pending error={yaml.error} />}
      </Panel>
      <Panel title="Activity" flush>
        <ActivityTable entries={changes.data.activity} />
      </Panel>
    </>
  );
}

import { Button } from "@mantine/core";
import { IconPlayerStop } from "@tabler/icons-react";
import { api, body, useChange } from "../api/client";

export function StopButton({ run, size }: { run: string; size?: "xs" }) {
  const stop = useChange(() => body(api.POST("/api/runs/{run}/stop", { params: { path: { run } } })));
  return (
    <Button
      variant="default"
      size={size}
      leftSection={<IconPlayerStop size={16} />}
      onClick={() => stop.mutate(undefined)}
    >
      Stop
    </Button>
  );
}

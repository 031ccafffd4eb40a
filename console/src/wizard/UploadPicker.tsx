import { Button, FileButton, Group, Select, Stack } from "@mantine/core";
import { IconUpload } from "@tabler/icons-react";
import { useQuery } from "@tanstack/react-query";
import { api, body, queries, useChange } from "../api/client";
import { upload } from "../api/upload";
import { bytes } from "../parts/format";
import { Problem } from "../parts/Problem";

const PREFIX = "upload://";

export function UploadPicker({ value, onChange }: { value: string; onChange: (place: string) => void }) {
  const uploads = useQuery({ queryKey: ["uploads"], queryFn: () => body(api.GET("/api/uploads")) }).data ?? [];
  const sending = useChange(upload, {
    inForm: true,
    onSuccess({ name }) {
      onChange(PREFIX + name);
      // It may have taken the place of a file with the same name.
      void queries.invalidateQueries({ queryKey: ["preview", "source"] });
      queries.removeQueries({ queryKey: ["preview", "mapping"] });
    },
  });
  const remove = useChange((name: string) => body(api.DELETE("/api/uploads/{name}", { params: { path: { name } } })), {
    onSuccess: () => onChange(""),
  });
  const chosen = uploads.find(({ name }) => PREFIX + name === value);
  return (
    <Stack gap="sm">
      <Group align="flex-end" gap="xs">
        {uploads.length > 0 && (
          <Select
            label="File"
            w={360}
            placeholder="One that you have uploaded"
            data={uploads.map(({ name, size }) => ({ value: PREFIX + name, label: `${name} (${bytes(size)})` }))}
            value={value || null}
            onChange={(place) => onChange(place ?? "")}
          />
        )}
        <FileButton
          onChange={(file) => file && sending.mutate(file)}
          inputProps={{ "aria-label": "Data file to upload" }}
        >
          {(props) => (
            <Button {...props} variant="light" loading={sending.isPending} leftSection={<IconUpload size={16} />}>
              Upload a file
            </Button>
          )}
        </FileButton>
        {chosen && (
          <Button variant="subtle" color="gray" onClick={() => remove.mutate(chosen.name)}>
            Delete from the server
          </Button>
        )}
      </Group>
      <Problem of={sending.error} />
    </Stack>
  );
}

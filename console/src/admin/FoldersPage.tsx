import { Button, Paper, Select, Text, TextInput } from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { useQuery } from "@tanstack/react-query";
import { api, body, useChange } from "../api/client";
import { Dialog } from "../parts/Dialog";
import { Empty } from "../parts/Empty";
import { Page } from "../parts/Page";
import { Pending } from "../parts/Problem";
import { ACTIONS, Rows } from "../parts/Rows";
import { useUsers } from "./useUsers";

export function useFolders() {
  return useQuery({ queryKey: ["folders"], queryFn: () => body(api.GET("/api/folders")) });
}

export function FoldersPage() {
  const { data, error } = useFolders();
  const names = useUsers().data?.map((user) => user.name);
  const [isAdding, dialog] = useDisclosure();
  const add = useChange(
    (form: FormData) =>
      body(
        api.POST("/api/folders", { body: { path: String(form.get("path")), user: String(form.get("user")) || null } }),
      ),
    { inForm: true, onSuccess: dialog.close },
  );
  const close = useChange((id: number) => body(api.DELETE("/api/folders/{id}", { params: { path: { id } } })));
  return (
    <Page section="Admin" title="Server folders" actions={<Button onClick={dialog.open}>Open a folder</Button>}>
      <Text c="dimmed">
        A user's jobs may read these folders and what lies below them. An Admin's jobs may read any.
      </Text>
      <Paper>
        {!data && <Pending error={error} />}
        {data?.length === 0 && (
          <Empty title="No folder is open">
            Until one is, users load only from S3, file servers and their own uploads.
          </Empty>
        )}
        {data && data.length > 0 && (
          <Rows
            label="Folders"
            rows={data}
            keyOf={(folder) => folder.id}
            columns={[
              { title: "Folder", className: "mono", cell: (folder) => folder.path },
              { title: "Open to", cell: (folder) => folder.user ?? "Everyone" },
              {
                ...ACTIONS,
                cell: (folder) => (
                  <Button size="compact-sm" variant="subtle" color="red" onClick={() => close.mutate(folder.id)}>
                    Close
                  </Button>
                ),
              },
            ]}
          />
        )}
      </Paper>
      {isAdding && (
        <Dialog title="Open a folder" verb="Open" change={add} onSubmit={add.mutate} onClose={dialog.close}>
          <TextInput name="path" label="Path on the server" placeholder="/srv/drop" data-autofocus />
          <Select name="user" label="To" placeholder="Everyone" data={names} clearable />
        </Dialog>
      )}
    </Page>
  );
}

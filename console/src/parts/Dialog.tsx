import { Button, Group, Modal, Stack } from "@mantine/core";
import type { ReactNode } from "react";
import { Problem } from "./Problem";

type Props = {
  title: string;
  verb: string;
  dangerous?: boolean;
  change: { isPending: boolean; error: Error | null };
  onSubmit: (form: FormData) => void;
  onClose: () => void;
  beside?: ReactNode;
  children: ReactNode;
};

/** A form in a modal. It is open for as long as it is rendered. */
export function Dialog({ title, verb, dangerous, change, onSubmit, onClose, beside, children }: Props) {
  return (
    <Modal opened onClose={onClose} title={title} size={beside ? "lg" : "md"}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          onSubmit(new FormData(event.currentTarget));
        }}
      >
        <Stack>
          {children}
          <Problem of={change.error} />
          <Group gap="xs">
            {beside}
            <Button variant="default" onClick={onClose} ml="auto">
              Cancel
            </Button>
            <Button type="submit" color={dangerous ? "red" : undefined} loading={change.isPending}>
              {verb}
            </Button>
          </Group>
        </Stack>
      </form>
    </Modal>
  );
}

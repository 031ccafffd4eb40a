import { Button, Group, Modal, Stack } from "@mantine/core";
import type { ReactNode } from "react";
import { Problem } from "./Problem";

type Props = {
  title: string;
  verb: string;
  dangerous?: boolean;
  size?: string | number;
  /** It holds work that a stray click or Escape must not throw away. */
  isKept?: boolean;
  change?: { isPending: boolean; error: Error | null };
  onSubmit: (form: FormData) => void;
  onClose: () => void;
  warning?: string | null;
  beside?: ReactNode;
  children: ReactNode;
};

/** A form in a modal. It is open for as long as it is rendered. */
export function Dialog(props: Props) {
  const { title, verb, dangerous, size, isKept, change, warning, onSubmit, onClose, beside, children } = props;
  return (
    <Modal
      opened
      onClose={onClose}
      title={title}
      size={size ?? (beside ? "lg" : "md")}
      closeOnClickOutside={!isKept}
      closeOnEscape={!isKept}
    >
      <form
        onSubmit={(event) => {
          event.preventDefault();
          // A form in a modal above this one is its child too, as React sees it.
          if (event.target === event.currentTarget) onSubmit(new FormData(event.currentTarget));
        }}
      >
        <Stack>
          {children}
          <Stack gap="xs" className="dialog-foot">
            <Problem of={change?.error ?? warning} mild={!change?.error} />
            <Group gap="xs">
              {beside}
              <Button variant="default" onClick={onClose} ml="auto">
                Cancel
              </Button>
              <Button type="submit" color={dangerous ? "red" : undefined} loading={change?.isPending}>
                {verb}
              </Button>
            </Group>
          </Stack>
        </Stack>
      </form>
    </Modal>
  );
}

import { Button, Group, Modal, Stack } from "@mantine/core";
import { type ReactNode, useState } from "react";
import { Problem } from "./Problem";
import { UnsavedWorkContext, useReportUnsavedWork, useUnsavedWorkInside } from "./unsavedWork";

type Props = {
  title: string;
  submitLabel: string;
  dangerous?: boolean;
  size?: string | number;
  isDisabled?: boolean;
  /** It can only be read and closed. */
  isReadOnly?: boolean;
  /** It holds work that Escape must not throw away, even if nothing has been typed. */
  hasUnsavedWork?: boolean;
  change?: { isPending: boolean; error: Error | null; reset?: () => void };
  onSubmit: (form: FormData) => void;
  onClose: () => void;
  warning?: string | null;
  beside?: ReactNode;
  children: ReactNode;
};

/** A form in a modal. It is open for as long as it is rendered, and a stray click does not close it. */
export function Dialog(props: Props) {
  const { title, submitLabel, dangerous, size, hasUnsavedWork, change, warning, onSubmit, beside, children } = props;
  const [isTypedIn, setIsTypedIn] = useState(false);
  const [hasWorkInside, report] = useUnsavedWorkInside();
  const hasWork = hasUnsavedWork || isTypedIn || hasWorkInside;
  useReportUnsavedWork(hasWork);
  function onClose() {
    // Or the error would be there when the dialog is opened again.
    if (change?.error) change.reset?.();
    props.onClose();
  }
  return (
    <Modal
      opened
      onClose={onClose}
      title={title}
      size={size ?? (beside ? "lg" : "md")}
      closeOnClickOutside={false}
      closeOnEscape={!hasWork}
    >
      <form
        onChange={() => setIsTypedIn(true)}
        onSubmit={(event) => {
          event.preventDefault();
          // A form in a modal above this one is its child too, as React sees it.
          if (event.target === event.currentTarget && !props.isReadOnly) onSubmit(new FormData(event.currentTarget));
        }}
      >
        <Stack>
          <UnsavedWorkContext value={report}>{children}</UnsavedWorkContext>
          <Stack gap="xs" className="dialog-foot">
            <Problem of={change?.error ?? warning} mild={!change?.error} />
            <Group gap="xs">
              {beside}
              <Button variant="default" onClick={onClose} ml="auto">
                {props.isReadOnly ? "Done" : "Cancel"}
              </Button>
              {!props.isReadOnly && (
                <Button
                  type="submit"
                  color={dangerous ? "red" : undefined}
                  loading={change?.isPending}
                  disabled={props.isDisabled}
                >
                  {submitLabel}
                </Button>
              )}
            </Group>
          </Stack>
        </Stack>
      </form>
    </Modal>
  );
}

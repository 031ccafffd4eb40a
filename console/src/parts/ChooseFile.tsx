import { Button, type ButtonProps, FileButton } from "@mantine/core";
import { IconUpload } from "@tabler/icons-react";
import { useRef } from "react";

type Props = ButtonProps & { inputLabel: string; onChoose: (file: File) => void };

/** A button that asks for one file from the user's computer. */
export function ChooseFile({ inputLabel, onChoose, ...button }: Props) {
  const resetInput = useRef<() => void>(null);
  function choose(file: File | null) {
    if (file) onChoose(file);
    // Or else the browser ignores a second choice of the same file.
    resetInput.current?.();
  }
  return (
    <FileButton resetRef={resetInput} onChange={choose} inputProps={{ "aria-label": inputLabel }}>
      {(props) => <Button {...props} variant="default" leftSection={<IconUpload size={16} />} {...button} />}
    </FileButton>
  );
}

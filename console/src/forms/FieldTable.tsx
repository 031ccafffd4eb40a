import { ActionIcon, Button, Group, Input, Stack, Text } from "@mantine/core";
import { IconArrowUp, IconPlus, IconX } from "@tabler/icons-react";
import type { ReactNode } from "react";
import { useIsReadOnly } from "./formContext";
import { type FieldProps, helpOf } from "./schema";

type TableProps<Item> = Pick<FieldProps, "label" | "schema" | "isRequired"> & {
  headings: { text: string; help?: string; width: string }[];
  items: Item[];
  blank: Item;
  row: (index: number) => ReactNode[];
  onItems: (items: Item[]) => void;
};

/** Rows of fields, which can be added, raised and removed. */
export function FieldTable<Item>({
  label,
  schema,
  isRequired,
  headings,
  items,
  blank,
  row,
  onItems,
}: TableProps<Item>) {
  const isReadOnly = useIsReadOnly();
  const gridTemplateColumns = `${headings.map(({ width }) => (width === "auto" ? width : `minmax(0, ${width})`)).join(" ")} auto`;
  const raised = (index: number) => items.toSpliced(index - 1, 2, items[index] as Item, items[index - 1] as Item);
  return (
    <Stack gap={4}>
      <div>
        <Input.Label labelElement="div" required={isRequired}>
          {label}
        </Input.Label>
        <Input.Description>{helpOf(schema)}</Input.Description>
      </div>
      {items.length > 0 && (
        <div className="field-table" style={{ gridTemplateColumns }}>
          {[...headings, { text: " ", help: undefined }].map(({ text, help }, at) => (
            // biome-ignore lint/suspicious/noArrayIndexKey: two headings may be alike
            <Text key={at} size="xs" c="dimmed" title={help}>
              {text}
            </Text>
          ))}
          {items.map((_, index) => (
            // biome-ignore lint/suspicious/noArrayIndexKey: an item has no identity but its place
            <div key={index} style={{ display: "contents" }}>
              {row(index)}
              <Group gap={0} wrap="nowrap" style={{ visibility: isReadOnly ? "hidden" : undefined }}>
                <ActionIcon
                  variant="subtle"
                  color="gray"
                  bg={index ? undefined : "none"}
                  disabled={!index}
                  aria-label={`Raise ${label} ${index + 1}`}
                  onClick={() => onItems(raised(index))}
                >
                  <IconArrowUp size={14} />
                </ActionIcon>
                <ActionIcon
                  variant="subtle"
                  color="gray"
                  aria-label={`Remove ${label} ${index + 1}`}
                  onClick={() => onItems(items.toSpliced(index, 1))}
                >
                  <IconX size={14} />
                </ActionIcon>
              </Group>
            </div>
          ))}
        </div>
      )}
      <Add label="Add" of={label} onClick={() => onItems([...items, structuredClone(blank)])} />
    </Stack>
  );
}

export function Add({ label, of, onClick }: { label: string; of: string; onClick: () => void }) {
  if (useIsReadOnly()) return null;
  return (
    <Button
      variant="subtle"
      size="compact-xs"
      w="fit-content"
      aria-label={`Add to ${of}`}
      leftSection={<IconPlus size={13} />}
      onClick={onClick}
    >
      {label}
    </Button>
  );
}

import { Menu } from "@mantine/core";
import { IconCheck } from "@tabler/icons-react";
import { capital } from "../parts/format";
import { type Hop, type Kind, type Point, sortsRows } from "./graph";
import { wayOf } from "./HopEdge";

type Props = {
  hop: Hop;
  kind: Kind;
  outlets: string[];
  at: Point;
  onChange: (changes: Partial<Hop>) => void;
  onRemove: () => void;
  onClose: () => void;
};

const OF_WORKFLOWS = { success: "On success", failure: "On failure", always: "Always" };

export function HopMenu({ hop, kind, outlets, at: [left, top], onChange, onRemove, onClose }: Props) {
  const sorts = sortsRows(outlets);
  const ofRows = [...(sorts ? [] : [["", "Its rows"]]), ...outlets.map((way) => [way, `${capital(way)} rows`])];
  const isEnabled = hop.enabled !== false;
  return (
    <Menu opened onClose={onClose} position="bottom-start" shadow="md" withinPortal>
      <Menu.Target>
        <span style={{ position: "fixed", left, top }} />
      </Menu.Target>
      <Menu.Dropdown aria-label="Hop">
        {(kind === "workflow" ? Object.entries(OF_WORKFLOWS) : ofRows).map(([way, label]) => (
          <Menu.Item
            key={way}
            leftSection={<IconCheck size={14} visibility={way === wayOf(hop, kind) ? undefined : "hidden"} />}
            onClick={() => onChange({ when: way && (kind !== "workflow" || way !== "success") ? way : undefined })}
          >
            {label}
          </Menu.Item>
        ))}
        <Menu.Divider />
        <Menu.Item onClick={() => onChange({ enabled: isEnabled ? false : undefined })}>
          {isEnabled ? "Disable" : "Enable"}
        </Menu.Item>
        <Menu.Item color="red" onClick={onRemove}>
          Delete
        </Menu.Item>
      </Menu.Dropdown>
    </Menu>
  );
}

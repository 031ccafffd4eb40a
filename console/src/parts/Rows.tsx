import { Table, VisuallyHidden } from "@mantine/core";
import type { ReactNode } from "react";

export type Column<Row> = {
  title: string;
  cell: (row: Row, index: number) => ReactNode;
  heading?: ReactNode;
  className?: string;
  width?: number | string;
  /** A phone leaves it out, so that the columns after it fit. */
  isMinor?: boolean;
  /** In a table that wraps, a phone shows the title above each of its cells. */
  isLabelled?: boolean;
};

type Props<Row> = {
  label: string;
  rows: Row[];
  columns: Column<Row>[];
  keyOf?: (row: Row) => string | number;
  dense?: boolean;
  /** With no headings. */
  bare?: boolean;
  /** For a table whose cells are clear without their headings, which a phone then hides. */
  wraps?: boolean;
};

export const ACTIONS = { title: "Actions", heading: <VisuallyHidden>Actions</VisuallyHidden>, className: "number" };

export function Rows<Row>({ label, rows, columns, keyOf, dense, bare, wraps }: Props<Row>) {
  return (
    <Table aria-label={label} className={wraps ? "wraps" : undefined} verticalSpacing={dense ? 5 : undefined}>
      <Table.Thead hidden={bare}>
        <Table.Tr>
          {columns.map(({ title, heading, className, width, isMinor }) => (
            <Table.Th
              key={title}
              visibleFrom={isMinor ? "xs" : undefined}
              w={width}
              ta={className === "number" ? "right" : undefined}
            >
              {heading ?? title}
            </Table.Th>
          ))}
        </Table.Tr>
      </Table.Thead>
      <Table.Tbody>
        {rows.map((row, index) => (
          <Table.Tr key={keyOf?.(row) ?? index}>
            {columns.map(({ title, cell, className, width, isMinor, isLabelled }) => (
              <Table.Td
                key={title}
                visibleFrom={isMinor ? "xs" : undefined}
                className={className}
                w={width}
                data-label={isLabelled ? title : undefined}
              >
                {cell(row, index)}
              </Table.Td>
            ))}
          </Table.Tr>
        ))}
      </Table.Tbody>
    </Table>
  );
}

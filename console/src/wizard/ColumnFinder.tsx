import { TextInput } from "@mantine/core";
import { IconSearch } from "@tabler/icons-react";
import { useState } from "react";
import { loose } from "./names";

/** A search box, and the test of whether a column's name meets it. */
export function useColumnFinder() {
  const [search, setSearch] = useState("");
  const finder = (
    <TextInput
      type="search"
      size="xs"
      aria-label="Find a column"
      placeholder="Find a column"
      leftSection={<IconSearch size={14} />}
      value={search}
      onChange={(event) => setSearch(event.target.value)}
    />
  );
  return [finder, (name: string) => loose(name).includes(loose(search))] as const;
}

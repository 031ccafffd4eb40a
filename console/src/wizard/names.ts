/** Between names as the catalog has them and as a job's `table` writes them. */

export function tableName(schema: string, table: string): string {
  const quoted = (name: string) => (/^[a-z_][a-z0-9_]*$|^$/.test(name) ? name : `"${name.replaceAll('"', '""')}"`);
  return `${quoted(schema)}.${quoted(table)}`;
}

export function partsOf(stated: string): { schema: string; table: string } {
  const [, first = "", second] = /^((?:"(?:[^"]|"")*"|[^."])*)(?:\.(.*))?$/s.exec(stated) ?? [];
  const read = (part: string) => (part.startsWith('"') ? part.slice(1, -1).replaceAll('""', '"') : part.toLowerCase());
  return second === undefined ? { schema: "public", table: read(first) } : { schema: read(first), table: read(second) };
}

/** What is left of a name when case, spaces and punctuation are ignored, as they are in pairing columns. */
export function loose(name: string): string {
  return name.toLowerCase().replace(/[^\p{L}\p{N}\p{M}]/gu, "");
}

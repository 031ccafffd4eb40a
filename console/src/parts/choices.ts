/** What the console calls the values of settings. A field and an error's fix use the same words. */

export const SAME_CONTENT = { ask: "Stop and ask", skip: "Skip it", load: "Load it" };
export const FILL_MERGED = { labels: "Labels, and load an amount once", all: "All", none: "None" };
const FILE_ORDER = {
  ask: "By name, and ask if it matters",
  name: "By name",
  number: "By number: 9 before 10",
  listed: "As the paths are listed",
  date: "By the date in the name",
  day_first: "By date, day first",
  month_first: "By date, month first",
};
const REPEATED_HOUR = { ask: "Stop and ask", in_order: "Two moments, in order", later: "One moment, the later" };
export const HEADER = { true: "First row has names", false: "No header" };

/** For SQL dialects and collations. Those that their databases write in lower case stay so. */
export const DATABASE_TERMS: Record<string, string> = {
  mysql: "MySQL",
  sqlite: "SQLite",
  sqlserver: "SQL Server",
  postgresql: "PostgreSQL",
  sqlserver_varchar: "SQL Server's char and varchar",
  sqlserver_nvarchar: "SQL Server's nchar and nvarchar",
};

export const CHOICES: Record<string, Record<string, string>> = {
  collation: DATABASE_TERMS,
  decimal: { ".": "Point", ",": "Comma" },
  file_order: FILE_ORDER,
  fill_merged: FILL_MERGED,
  header: HEADER,
  repeated_hour: REPEATED_HOUR,
  same_content: SAME_CONTENT,
};

export function optionsOf(choices: Record<string, string>) {
  return Object.entries(choices).map(([value, label]) => ({ value, label }));
}

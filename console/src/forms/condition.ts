/** A condition as rows of tests, and as SQL. Only SQL that the builder would have written is read back into it. */

export type Test = { column: string; operator: string; value: string };
export type Condition = { joiner: "AND" | "OR"; tests: Test[] };

export const OPERATORS: Record<string, string> = {
  "=": "is",
  "<>": "is not",
  "<": "is less than",
  "<=": "is at most",
  ">": "is more than",
  ">=": "is at least",
  LIKE: "is like",
  ILIKE: "is like, in any case",
  "IS NULL": "is NULL",
  "IS NOT NULL": "is not NULL",
};

const TEST = /"((?:[^"]|"")*)" (IS NOT NULL|IS NULL|I?LIKE|<>|<=|>=|[=<>])(?: ('(?:[^']|'')*'|-?[\d.]+))?/g;

export function takesValue({ operator }: Test): boolean {
  return !operator.startsWith("IS");
}

/** A number goes unquoted only beside a column of numbers, since 007 and 7 differ as text. */
export function asSql({ joiner, tests }: Condition, isNumeric: (column: string) => boolean): string {
  const written = (test: Test) => {
    const isNumber = isNumeric(test.column) && /^-?\d+(\.\d+)?$/.test(test.value);
    const value = isNumber ? test.value : `'${test.value.replaceAll("'", "''")}'`;
    return `"${test.column.replaceAll('"', '""')}" ${test.operator}${takesValue(test) ? ` ${value}` : ""}`;
  };
  return tests
    .filter(({ column }) => column)
    .map(written)
    .join(` ${joiner} `);
}

export function fromSql(sql: string): Condition | null {
  const matches = [...sql.matchAll(TEST)];
  const joiner = (["AND", "OR"] as const).find((each) => matches.map(([whole]) => whole).join(` ${each} `) === sql);
  const tests = matches.map(([, column = "", operator = "", value = ""]) => ({
    column: column.replaceAll('""', '"'),
    operator,
    value: value.replace(/^'|'$/g, "").replaceAll("''", "'"),
  }));
  return joiner ? { joiner, tests } : null;
}

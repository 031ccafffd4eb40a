import { Autocomplete, Checkbox, NumberInput, Select, SimpleGrid, Stack, TagsInput, TextInput } from "@mantine/core";
import { withKey } from "../api/ordered";
import { HEADER, optionsOf } from "../parts/choices";
import { Disclosure } from "../parts/Disclosure";
import { labelOf } from "../parts/Fixes";
import type { Draft, Source } from "./draft";
import { FormatOptions } from "./FormatOptions";
import { NonDataRows } from "./NonDataRows";
import { useSourcePreview } from "./previews";

type Percent = NonNullable<Source["percent"]>[string];

const AUTO = "From the file";
const FORMATS = {
  csv: "CSV",
  text: "Text, as COPY writes it",
  fixed: "Fixed width",
  json: "JSON",
  jsonl: "JSON Lines",
  xml: "XML",
  parquet: "Parquet",
  avro: "Avro",
  arrow: "Arrow or Feather",
  excel: "Excel or OpenDocument",
};
const WHOLE_FORMATS = { lines: "A value on each line", file: "The whole file as one value" };

export function FileOptions({ draft }: { draft: Draft }) {
  const { source } = draft.job;
  const { setSource } = draft;
  const formats = source.format && source.format in WHOLE_FORMATS ? { ...FORMATS, ...WHOLE_FORMATS } : FORMATS;
  const previewed = useSourcePreview(draft).data?.format;
  const format = source.format ?? previewed ?? "";
  const isSet = (...keys: (keyof Source)[]) => keys.some((key) => source[key] != null);
  // Settings that the format cannot use show only if they are set.
  const isTyped = ["parquet", "avro", "arrow"].includes(format);
  const showsQuoting =
    !(isTyped || format === "excel") ||
    isSet("delimiter", "quote", "escape", "quoted_empty") ||
    Boolean(source.quotes_anywhere);
  const showsLines =
    !isTyped ||
    isSet("encoding", "header", "skip", "header_rows", "skip_after_header", "footer", "count_offset", "comment");

  function text(
    key: "delimiter" | "quote" | "escape" | "null" | "encoding",
    label: string,
    placeholder: string,
    data: string[] = [],
  ) {
    const value = source[key] === "\t" ? "tab" : source[key] === "" && key !== "null" ? "none" : (source[key] ?? "");
    return (
      <Autocomplete
        {...{ label, placeholder, data, value }}
        onChange={(typed) => setSource({ [key]: typed || undefined })}
      />
    );
  }
  function valueFormat(key: "date_format" | "decimal", label: string, data: string[]) {
    return (
      <Autocomplete
        {...{ label, data }}
        placeholder={AUTO}
        value={source[key]?.["*"] ?? ""}
        onChange={(typed) => setSource({ [key]: withKey<string>(source[key], "*", typed || undefined) })}
      />
    );
  }

  return (
    <Stack gap="xs">
      <Select
        label="File type"
        w={260}
        data={[{ value: "", label: AUTO }, ...Object.entries(formats).map(([value, label]) => ({ value, label }))]}
        value={source.format ?? ""}
        onChange={(format) =>
          setSource({
            format: (format || null) as Source["format"],
            widths: format === "fixed" ? source.widths : undefined,
          })
        }
      />
      <FormatOptions draft={draft} />
      <Disclosure label="Advanced File Options">
        <SimpleGrid cols={{ base: 1, sm: 2, lg: 4 }} verticalSpacing="sm">
          {showsQuoting && (
            <>
              {text("delimiter", "Delimiter", AUTO, [",", ";", "tab", "|"])}
              {text("quote", "Quote", '"', ['"', "'", "none"])}
              {text("escape", "Escape", "The quote, doubled", ["\\"])}
              <Select
                label={labelOf("quoted_empty")}
                data={[
                  { value: "", label: AUTO },
                  { value: "text", label: "Empty text" },
                  { value: "null", label: "NULL" },
                ]}
                value={source.quoted_empty ?? ""}
                onChange={(meaning) => setSource({ quoted_empty: (meaning || null) as Source["quoted_empty"] })}
              />
            </>
          )}
          {text("null", "Null text", "An empty field", ["\\N", "NULL", "NA"])}
          {showsLines && (
            <>
              {text("encoding", "Encoding", "utf-8", [
                "utf-8",
                "cp1252",
                "latin1",
                "cp850",
                "utf-16",
                "shift_jis",
                "gb18030",
              ])}
              <Select
                label="Header"
                data={[{ value: "", label: source.sniff === false ? "No" : AUTO }, ...optionsOf(HEADER)]}
                value={String(source.header ?? "")}
                onChange={(header) => setSource({ header: header ? header === "true" : null })}
              />
              <NumberInput
                label="Lines to skip"
                placeholder={AUTO}
                min={0}
                allowDecimal={false}
                value={source.skip ?? ""}
                onChange={(skip) => setSource({ skip: skip === "" ? null : Number(skip) })}
              />
              <NonDataRows draft={draft} />
            </>
          )}
          {valueFormat("date_format", "Date format", ["DD/MM/YYYY", "MM/DD/YYYY", "DD/MM/YY", "MM/DD/YY", "excel"])}
          {valueFormat("decimal", "Decimal mark", [".", ","])}
          <Select
            label={labelOf("percent")}
            data={[
              { value: "", label: "Ask" },
              { value: "number", label: "12% is 12" },
              { value: "fraction", label: "12% is 0.12" },
            ]}
            value={source.percent?.["*"] ?? ""}
            onChange={(meaning) =>
              setSource({ percent: withKey(source.percent, "*", (meaning || undefined) as Percent | undefined) })
            }
          />
          <TagsInput
            label={labelOf("mixed_currencies")}
            placeholder="None"
            value={source.mixed_currencies ?? []}
            onChange={(mixed_currencies) => setSource({ mixed_currencies })}
          />
          <TextInput
            label="Time zone"
            placeholder="The database's"
            value={draft.job.time_zone ?? ""}
            onChange={(event) => draft.setJob({ time_zone: event.target.value || null })}
          />
          <TagsInput
            label="Force not null"
            placeholder="Columns"
            value={source.force_not_null ?? []}
            onChange={(force_not_null) => setSource({ force_not_null })}
          />
          <TagsInput
            label={labelOf("allow_missing")}
            placeholder="None"
            value={source.allow_missing ?? []}
            onChange={(allow_missing) => setSource({ allow_missing })}
          />
          <Checkbox
            label="Fill missing fields with NULL"
            checked={source.fill_missing_fields ?? false}
            onChange={(event) => setSource({ fill_missing_fields: event.target.checked })}
          />
          <Checkbox
            label="Drop the extra fields of long rows"
            checked={source.drop_extra_fields ?? false}
            onChange={(event) => setSource({ drop_extra_fields: event.target.checked })}
          />
          {showsQuoting && (
            <Checkbox
              label={labelOf("quotes_anywhere")}
              description={`As in PostgreSQL's COPY: a"b,c"d is one field, ab,cd.`}
              checked={source.quotes_anywhere ?? false}
              onChange={(event) => setSource({ quotes_anywhere: event.target.checked })}
            />
          )}
          <Checkbox
            label="Succeed if there is no file"
            checked={source.allow_nothing ?? false}
            onChange={(event) => setSource({ allow_nothing: event.target.checked })}
          />
        </SimpleGrid>
      </Disclosure>
    </Stack>
  );
}

/** The engine's messages name the command line's options. Here the same settings are fields. */

const FIELDS: Record<string, string> = {
  "--error-limit": "the error limit",
  "--no-header": "Header to “No header”",
  "--header": "Header to “First row has names”",
  "--skip": "Lines to skip to",
  "--date-format": "Date format to",
  "--decimal": "Decimal mark to",
  "--delimiter": "Delimiter",
  "--encoding": "Encoding",
  "--allow-nothing": "“Succeed if there is no file”",
  "--allow-empty": "“Allow empty”",
  "--create": "“Create the table if it is missing”",
  "--match": "Match columns",
  "--map": "the mapping",
  "--columns": "Input columns",
  "--mode": "the mode",
  "--reload": "reload",
};

export function inConsoleWords(message: string): string {
  return message
    .replace(/ See --add-columns\.| \(the same as --again\)|, as a flag or as `reload:` in the job/g, "")
    .replace(/Pass -p (\S+)=VALUE/g, "Give $1 a value")
    .replace(/, or pass --rejects FILE/g, "")
    .replace(/\b([Pp])ass (?=--)/g, (_, initial) => (initial === "P" ? "Set " : "set "))
    .replace(/--[a-z-]+/g, (option) => FIELDS[option] ?? option);
}

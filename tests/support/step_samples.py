"""Settings for each type of step, in the short and loose spellings that YAML allows as well as the full ones."""

import yaml

SAMPLES = yaml.safe_load("""
workflow:
  start: {parallel: true}
  load: {source: in/*.csv, target: {table: t, mode: merge, match: id}, error_limit: 1%}
  transformation: {job: Other, parameters: {DAY: "${TODAY}"}}
  workflow: {job: Other, for_each_row: true}
  set_variables: {variables: {A: 1, B: ""}}
  join: {}
  success: {}
  dummy: {enabled: false}
  file_exists: {path: [a.csv, b.csv]}
  wait_for_file: {path: a.csv, give_up_after: 2h, steady_for: 30}
  folder_is_empty: {path: in/, subfolders: true}
  check_files: {path: in/, unit: KiB, amount: 1.5}
  table_exists: {table: t}
  check_row_count: {table: t, test: ">", count: "${LEAST}"}
  check_connections: {connections: warehouse}
  javascript: {script: "rows.length > 0"}
  compare: {variable: A, test: "=", to: 1}
  delay: {wait: 1.5}
  sql: {sql: "SELECT 1;\\nSELECT 2\\n", retries: 2}
  truncate: {tables: [t, u]}
  copy: {path: a.csv, to: out/, if_exists: replace}
  move: {to: out/, allowed_to_fail: "${LAX}"}
  get: {path: a.csv, connection: drop, to: in/}
  put: {path: a.csv, to: out/, to_connection: drop}
  delete: {path: "*.tmp", allow_nothing: true}
  find_files: {path: in/, matching: '.*[.]csv'}
  forget_files: {matching: '.*[.]tmp'}
  create_folder: {path: out/}
  delete_folder: {path: out/}
  zip: {path: in/, to: all.zip}
  unzip: {path: all.zip, to: in/}
  mail: {connection: relay, to: a@example.com, subject: Done, summary: false}
  log: {message: " spaces "}
  abort: {}
  http: {url: "http://127.0.0.1:1/", method: POST, headers: {Accept: text/plain}}
  shell: {command: "true", time_limit: 5m}
transformation:
  file_input: {path: a.csv, columns: [a, b], date_format: "%d.%m.%Y", skip: 0}
  table_input: {query: SELECT 1}
  fixed_rows: {columns: {a: integer, b: null}, rows: [[1, null], [2, x]]}
  file_names: {path: in/}
  xml_events: {path: a.xml, trim: false}
  values: {columns: [{name: a, value: "1", type: integer}]}
  workflow_rows: {columns: {a: text}}
  javascript: {script: "b = `${a}`", columns: [b, {name: c, type: integer}], script_timeout: 5}
  http: {url: "http://127.0.0.1:9/{a}", query: {q: b}, paging: {next: meta.next}}
  filter: {condition: a > 1 OR lower(b) = 'x'}
  switch: {cases: {small: a < 1, large: a > 9}}
  select: {keep: [a, {column: b, name: c}], drop: d}
  compute: {columns: [{name: c, expression: a + 1, before: a}]}
  map_values: {column: a, values: {"1": one, "": null}}
  number_range: {column: a, into: size, ranges: [{below: 3.5, value: small}]}
  strings: {columns: [a, b], trim: both, replace: {x: y}}
  split: {column: a, separator: " ", into: [b, c]}
  concatenate: {columns: [a, b], into: c, separator: ""}
  fill_nulls: {columns: {a: 0}}
  sequence: {column: n, start: 0}
  sort: {by: [a, {column: b, descending: true}]}
  unique: {columns: a}
  group: {by: a, aggregates: [{name: n, function: count rows}]}
  analytic: {columns: [{name: previous, column: a}, {name: place, function: rank}], by: b, order_by: a}
  validate: {rules: [{column: a, required: true, at_least: 1}, {column: b, one_of: [x, y], reason: Unknown kind}]}
  checksum: {columns: [a, b], algorithm: md5}
  diff: {step: sort, keys: a, take: [{column: b, name: old_b}]}
  synchronize: {table: t, match: a}
  clone: {copies: 2}
  if_empty: {}
  ancestors: {child: id, parent: boss, no_parent: "0"}
  sample: {size: 10, seed: 1}
  wait: {steps: [sort]}
  xml_paths: {column: a, records: /orders/order, columns: [{name: id, path: "@id"}]}
  xml_join: {step: sort, column: a, other: b}
  file_exists: {column: a}
  lookup: {table: t, keys: a, take: [b]}
  join: {step: sort, keys: [{column: a, other: b}], kind: left}
  append: {}
  sql: {query: FROM sort}
  table_output: {table: t, mode: replace, mapping: {a: b}}
  dimension: {table: d, keys: a, surrogate_key: id, track: [b], overwrite: {c: b}}
  dimension_lookup: {table: d, keys: {a: b}, surrogate_key: id, take: c, unknown_key: 0}
  combination: {table: d, keys: [a, b], surrogate_key: id}
  delete: {table: t, keys: {a: b}}
  script: {sql: ANALYZE}
  file_output: {path: out.csv, delimiter: "\\t"}
  process_files: {action: move, path_from: a, to_from: b}
  mail: {connection: relay, to_from: a, subject_from: b}
  to_workflow: {}
  set_variables: {variables: [{name: A, column: a}]}
  log: {limit: 5}
  abort: {message: No rows may come here.}
""")

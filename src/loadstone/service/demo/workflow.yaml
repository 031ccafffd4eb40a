kind: workflow
name: Demo Sunday
database: playground
steps:
  - {name: Start, type: start}
  - {name: The file has come, type: file_exists, path: "${FOLDER}/sales.csv"}
  - {name: Load it, type: load, job: Demo sales}
  - {name: Sum it up, type: transformation, job: Demo summary, result_files: keep}
  - {name: Keep a copy, type: copy, to: "${FOLDER}/archive/${TODAY}/", if_exists: replace}
  - {name: Success, type: success}
  - {name: Give up, type: abort}
hops:
  - Start -> The file has come
  - The file has come -> Load it
  - Load it -> Sum it up
  - Sum it up -> Keep a copy
  - Keep a copy -> Success
  - {from: The file has come, to: Give up, when: failure}
  - {from: Load it, to: Give up, when: failure}
notes:
  - {text: "To be told of a failure, add a notice under Schedule. It needs no step.", at: [560, 150]}
layout:
  Start: [0, 0]
  The file has come: [170, 0]
  Load it: [340, 0]
  Sum it up: [510, 0]
  Keep a copy: [680, 0]
  Success: [850, 0]
  Give up: [340, 160]

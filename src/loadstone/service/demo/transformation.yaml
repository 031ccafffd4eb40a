kind: transformation
name: Demo summary
database: playground
steps:
  - {name: Read sales, type: table_input, table: sales}
  - {name: Read products, type: file_input, path: "${FOLDER}/products.csv"}
  - {name: Find the department, type: lookup, step: Read products, keys: [product], take: [Department]}
  - name: Month
    type: compute
    columns:
      - {name: month, expression: "date_trunc('month', sold_on)", type: date}
  - name: Sum up
    type: group
    by: [month, Department]
    aggregates:
      - {name: orders, function: count rows}
      - {name: amount, function: sum, column: amount}
  - {name: Write the summary, type: table_output, table: sales_by_month, mode: replace, create: true}
hops:
  - Read sales -> Find the department
  - Read products -> Find the department
  - Find the department -> Month
  - Month -> Sum up
  - Sum up -> Write the summary
layout:
  Read sales: [0, 0]
  Read products: [0, 150]
  Find the department: [190, 0]
  Month: [380, 0]
  Sum up: [570, 0]
  Write the summary: [760, 0]

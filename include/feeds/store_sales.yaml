description: Till totals, one file a day from each store. The store and the date are only in the file's name.
table: analytics.store_sales
timezone: Europe/Paris
source:
  path: raw/store_sales/sales_{store}_{date:%Y%m%d}.csv
  decimal: "."
  expect:
    store: [berlin, dublin, lisbon, paris]
columns:
  store: {type: string, from: "{store}"}
  sold_on: {type: date, from: "{date}"}
  sku: string
  quantity: {type: int, required: true}  # negative for a return
  unit_price: {type: "decimal(8,2)", required: true}
  amount: {type: "decimal(12,2)", sql: quantity * unit_price}
mode: replace_date  # a store's new file replaces only its own day
on_change: replace
key: [store, sold_on, sku]
partition_by: [month(sold_on)]
layouts:
  - for: {store: [berlin]}
    source: {decimal: ","}
    columns:
      sku: {from: Artikel}
      quantity: {from: Menge}
      unit_price: {from: Einzelpreis}

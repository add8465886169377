"""A feed with several stores, whose rows are one letter each."""

PATH = "items/{store}_{date:%Y%m%d}*.csv"
ONE_SENDER = "items/*_{date:%Y%m%d}*.csv"


def contract(lake, mode, path=PATH, key=None, expect=None, source="", more="", store_column=None):
    has_column = "{store}" in path if store_column is None else store_column
    key = key or ("[]" if mode != "merge" else "[store, sku]" if has_column else "[sku]")
    store = 'store: {type: string, from: "{store}"}' if has_column else ""
    lake.contract(f"""
        table: test.items
        source:
          path: "{path}"
          {f"expect: {{store: {expect}}}" if expect else ""}
          {source}
        columns:
          {store}
          sku: string
        mode: {mode}
        on_change: replace
        key: {key}
        {more}
    """)


def sales(skus):
    return "sku\n" + "".join(f"{sku}\n" for sku in skus)


def land(lake, name, skus):
    return lake.land(f"items/{name}.csv", sales(skus))


def rows(lake):
    found = lake.table().scan().to_arrow().to_pylist()
    return sorted(" ".join(filter(None, (row.get("store"), row["sku"]))) for row in found)


def codes(result):
    return [problem["code"] for delivery in result.deliveries for problem in delivery["problems"]]

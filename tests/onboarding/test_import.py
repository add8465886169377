"""The layouts here are model-written, after those of common tools and teams."""

import pytest

from lakegate.onboarding.workbook.field_types import Declared, map_type
from lakegate.onboarding.workbook.words import read_words
from lakegate.project import Project
from tests.support.files.workbooks import columns, contract, imported, workbook

WORDS = read_words()


def test_an_er_tools_export_with_a_list_of_tables_and_sections_under_the_fields(lake):
    index = """
        No. | 論理名   | 物理名      | タイプ
        1   | 受注明細 | ORDER_LINES | TABLE
    """
    everything = """
        No. | 論理エンティティ名 | 物理エンティティ名 | 論理名   | 物理名   | データ型
        1   | 受注明細           | ORDER_LINES        | 受注番号 | ORDER_NO | VARCHAR2(10 CHAR)
    """
    sheet = """
        テーブル情報
        | システム名     | 販売        | 作成者 | 山田
        | サブシステム名 |             | 作成日 | 2024/04/01
        | 論理テーブル名 | 受注明細    | 更新日
        | 物理テーブル名 | ORDER_LINES | RDBMS | Oracle
        | 備考

        カラム情報
        No. | 論理名   | 物理名   | データ型          | Not Null | デフォルト | 備考
        1   | 受注番号 | ORDER_NO | VARCHAR2(10 CHAR) | Yes (PK)
        2   | 行       | LINE_NO  | NUMBER(3)         | Yes (PK)
        3   | 型       | NAME     | VARCHAR2(40 BYTE) | Yes
        4   | 単価     | PRICE    | NUMBER(10, 2)     |          | 0
        5   | 画像     | PICTURE  | BLOB

        インデックス情報
        No. | インデックス名 | カラムリスト     | | 主キー | ユニーク | 備考
        1   | PK_LINES       | ORDER_NO,LINE_NO | | Yes    | Yes

        制約情報
        No. | 制約名   | 種類        | 制約定義
        1   | PK_LINES | PRIMARY KEY | ORDER_NO,LINE_NO
    """
    notes = imported(lake, {"テーブル一覧": index, "受注明細": sheet, "全属性": everything})
    assert list(Project.find().feeds()) == ["order_lines"]
    assert columns("order_lines") == (
        "order_no string(10)!, line_no decimal(3,0)!, name string!, price decimal(10,2), picture string"
    )
    assert (contract("order_lines").key, contract("order_lines").description) == (("order_no", "line_no"), "受注明細")
    assert notes.keys() == {"D12", "D14", "F9"}
    assert "40-byte" in notes["D12"]
    text = (lake.root / "include/feeds/order_lines.yaml").read_text()
    assert "picture: {type: string, description: 画像}  # the type 'BLOB' is not known" in text


@pytest.mark.parametrize("merges", [(), ("A1:A2", "B1:C1", "D1:D2", "E1:F1", "G1:G2", "H1:I1")])
def test_a_header_of_two_rows(lake, merges):
    sheet = """
        項番 | 項目名 |        | 属性 | 桁数 |      | 必須 | キー
             | 論理   | 物理   |      | 整数 | 小数 |      | ＰＫ | ＦＫ
        1    | 店     | SHOP   | 整数 | 4    |      | ●    | ②    | ○
        2    | 日     | DAY    | 日付 |      |      | Ｙ   | ①
        3    | 金額   | AMOUNT | 数値 | 8    | 2    | －   |      | ○
    """
    imported(lake, sheet, merges)
    assert columns() == "shop int!, day date!, amount decimal(10,2)"
    assert contract().key == ("day", "shop")


@pytest.mark.parametrize("merges", [(), ("B3:D3", "E3:F3", "G3:H3", "B5:B6", "G5:H6")])
def test_grid_paper_with_groups_and_notes(lake, merges):
    sheet = """
        ファイルＩＤ | | 文字コード | | ﾃﾞﾘﾐﾀ | | ヘッダ行 | | ファイル名
        IF-001       | | Shift-JIS  | | タブ  | | なし     | | addr_YYYYMMDDhhmmss.tsv
        № | 項 目 名 |      | | カラム名 | | ﾃﾞｰﾀ型 | | 桁⏎数
        1  | 番号     |      | | id       | | 整数   | | 12
        2  | 住所     | 県   | | pref     | | 文字列 | | １０桁
        3  |          | 市   | | city     | | 〃     | | 20
        4
        5
           | ※住所は全角で記入する
        以上
    """
    assert imported(lake, sheet, merges) == {}
    assert columns("if_001") == "id long, pref string(10), city string(20)"
    source = contract("if_001").source
    assert (source.encoding, source.delimiter, source.header) == ("cp932", "\t", False)
    assert source.path == "raw/if_001/addr_{date:%Y%m%d}*.tsv"
    assert contract("if_001").columns["pref"].description == "住所 県"


def test_several_tables_on_a_sheet_and_a_header_that_repeats_on_each_page(lake):
    sheet = """
        Table: dbo.Customers
        # | Column Name | Data Type   | Nullable | Key
        1 | Customer ID | int(11)     | NO       | PRI

        # | Column Name | Data Type   | Nullable | Key
        2 | Name        | varchar(50) | YES      | MUL
        Note: names are as typed.

        ■ 注文 (orders)
        Field | Type                 | Constraints
        id    | bigint               | PRIMARY KEY
        Audit fields
        at    | timestamp(3) with time zone | NOT NULL
        type  | geometry

        stray | thing
    """
    notes = imported(lake, {"Sheet1": sheet})
    assert columns("customers") == "customer_id int!, name string(50)"
    assert contract("customers").columns["customer_id"].headers == ("Customer ID",)
    assert columns("orders") == "id long, at timestamptz!, type string"
    assert (contract("customers").key, contract("orders").key) == (("customer_id",), ("id",))
    assert notes.keys() == {"A12", "B14", "A16"}


def test_a_title_right_above_the_header_and_a_row_that_is_only_an_example(lake):
    sheet = """
        Table name | STOCK | | | Notes
        No. | Physical name | Logical name | Type | Key
        項番 | 物理名       | 論理名       | 型   | 主キー
        例  | sample        | Sample       | text
        1   | item          | Item         | text | P
        2   | name          | Name         | point
        3   | size          | Size         | int
    """
    notes = imported(lake, sheet)
    assert (columns("stock"), contract("stock").key) == ("item string, name string, size int", ("item",))
    assert notes.keys() == {"B4", "D6"}


def test_a_data_dictionary_of_many_tables(lake):
    sheet = """
        TABLE_NAME | COLUMN_NAME | DATA_TYPE | DATA_LENGTH | NUMERIC_PRECISION | NUMERIC_SCALE | IS_NULLABLE
        a          | id          | int       | NULL        | 10                | 0             | NO
                   | note        | nvarchar  | -1          | NULL              | NULL          | YES
        b          | price       | decimal   | NULL        | 9                 | 3             | YES
    """
    assert imported(lake, sheet) == {}
    assert (columns("a"), columns("b")) == ("id int!, note string", "price decimal(9,3)")


@pytest.mark.parametrize(
    ("label", "marks", "required"),
    [
        ("NOT NULL", ["✓", "", "×"], [True, False, False]),
        ("NULL", ["不可", "可", ""], [True, False, False]),
        ("NULL", ["NOT NULL", "NULL", ""], [True, False, False]),
        ("NULL可", ["", "○", ""], [True, False, True]),
        ("Null?", ["N", "Y", "Y"], [True, False, False]),
        ("M/O", ["M", "O", "O"], [True, False, False]),
        ("Required (Y/N)", ["x", "", "X"], [True, False, True]),
        ("必須", ["○", "x", "△"], [True, False, False]),
    ],
)
def test_marks_for_required_fields(lake, label, marks, required):
    notes = imported(lake, f"Name|Type|{label}\n" + "\n".join(f"c{i}|text|{mark}" for i, mark in enumerate(marks)))
    assert [column.required for column in contract().columns.values()] == required
    assert list(notes) == ["C4"] * ("△" in marks)


def test_a_null_column_that_ticks_the_key_is_not_believed(lake):
    notes = imported(lake, "Name|Type|NULL|PK\nid|int|○|○\nname|text||\nday|date|○|")
    assert columns() == "id int, name string, day date"
    assert notes.keys() == {"C2", "C4"}


@pytest.mark.parametrize(
    ("declared", "options", "remark"),
    [
        (Declared("NVARCHAR(MAX)"), {"type": "string"}, ""),
        (Declared("character varying(1)"), {"type": "string", "max_length": 1}, ""),
        (Declared("*コード : VARCHAR(2)"), {"type": "string", "max_length": 2}, ""),
        (Declared("varchar", length="1,000"), {"type": "string", "max_length": 1000}, ""),
        (Declared("文字列型", length="1~20"), {"type": "string", "max_length": 20}, ""),
        (Declared("文字列", length="20バイト"), {"type": "string"}, "20-byte"),
        (Declared("CHAR", bytes="4"), {"type": "string"}, "4-byte"),
        (Declared("CHAR", length="see below"), {"type": "string"}, "not understood"),
        (Declared("全角10桁"), {"type": "string", "max_length": 10}, "not checked"),
        (Declared("半角数字", length="7"), {"type": "string", "max_length": 7, "pattern": "[0-9]+"}, ""),
        (Declared("PIC X(10)"), {"type": "string", "max_length": 10}, ""),
        (Declared("9(5)"), {"type": "decimal(5,0)"}, ""),
        (Declared("9", length="5"), {"type": "decimal(5,0)"}, ""),
        (Declared("S9(7)V99"), {"type": "decimal(9,2)", "pattern": ".*[.].*"}, "implied"),
        (Declared("NUMBER", length="9", format="9(7)V99"), {"type": "decimal(9,2)", "pattern": ".*[.].*"}, "implied"),
        (Declared("整数", length="S9(3)V9"), {"type": "decimal(4,1)", "pattern": ".*[.].*"}, "implied"),
        (Declared("NUMBER", length="5", format="00000"), {"type": "decimal(5,0)"}, "leading zeros"),
        (Declared("INT(5) ZEROFILL"), {"type": "int"}, "leading zeros"),
        (Declared("NUMBER", length="9", format="#.##0"), {"type": "decimal(9,0)"}, ""),
        (Declared("CHAR", format="YYYYMMDD999"), {"type": "string"}, "not checked"),
        (Declared("DATETIME", format="MM/dd/yyyy hh:mm tt"), {"type": "timestamp"}, "not understood"),
        (Declared("日時", format="yyyyMMddHHmm+09:00"), {"type": "timestamp", "format": "%Y%m%d%H%M+09:00"}, ""),
        (Declared("日時", format="yyyyMMddHHmm (JST)"), {"type": "timestamp", "format": "%Y%m%d%H%M"}, "(JST)"),
        (Declared("9(7)", scale="2"), {"type": "decimal(7,2)", "pattern": ".*[.].*"}, "implied"),
        (Declared("S9(7) COMP-3"), {"type": "string"}, "not known"),
        (Declared("9(8)", format="YYYYMMDD"), {"type": "date", "format": "%Y%m%d"}, ""),
        (Declared("NUMBER", length="10,2"), {"type": "decimal(10,2)"}, ""),
        (Declared("NUMBER", length="10.2"), {"type": "decimal(10,2)"}, ""),
        (Declared("NUMBER", length="10", precision="2"), {"type": "decimal(10,2)"}, ""),
        (Declared("NUMBER", length="22", precision="10", scale="2"), {"type": "decimal(10,2)"}, ""),
        (Declared("NUMBER"), {"type": "string"}, "no digits"),
        (Declared("NUMBER(5,-2)"), {"type": "string"}, "no decimal"),
        (Declared("NUMBER(*,2)"), {"type": "decimal(38,2)"}, ""),
        (Declared("数値", format="#,##0.00", length="12"), {"type": "decimal(12,2)"}, ""),
        (Declared("int(8)"), {"type": "int"}, ""),
        (Declared("int8"), {"type": "long"}, ""),
        (Declared("int(10) unsigned"), {"type": "long"}, ""),
        (Declared("bit(8)"), {"type": "string"}, "bits"),
        (Declared("text[]"), {"type": "string"}, "not known"),
        (Declared("TIME"), {"type": "string"}, "not known"),
        (Declared("LONG", oracle=True), {"type": "string"}, ""),
        (Declared("DATE", oracle=True), {"type": "date"}, "time of day"),
        (Declared("DATE", format="YYYYMMDDHH24MISS"), {"type": "timestamp", "format": "%Y%m%d%H%M%S"}, ""),
        (
            Declared("日時", format="yyyy/MM/dd HH:mm:ss.SSS"),
            {"type": "timestamp", "format": "%Y/%m/%d %H:%M:%S.%f"},
            "",
        ),
        (Declared("日付(YYYY年M月D日)"), {"type": "date", "format": "%Y年%m月%d日"}, ""),
        (Declared("9(6)", format="YYMMDD"), {"type": "string"}, "century_from"),
        (Declared("日付(YY/MM/DD)"), {"type": "string"}, "century_from"),
        (Declared("date", format="YYYYMM"), {"type": "date"}, "not understood"),
    ],
)
def test_types(declared, options, remark):
    mapped = map_type(declared, WORDS)
    assert mapped.options == options
    assert [remark in message for _, message in mapped.remarks] == [True] * bool(remark)


def test_any_names_and_text_give_a_contract_that_reads(lake):
    sheet = """
        項目名      | 型   | 説明
        予備        | 文字 | a: b # c, {d}⏎"e"
        予備        | 文字 | no
        source_file | 文字
        単価(円)    | ?⏎x: y
    """
    imported(lake, {"売上": sheet, "売上 ": sheet})
    assert columns("売上") == "予備 string, 予備_2 string, source_file_2 string, 単価_円 string"
    assert [c.description for c in contract("売上").columns.values()][:2] == ['a: b # c, {d} "e"', "no"]
    assert contract("売上").columns["source_file_2"].headers == ("source_file",)
    assert lake.run("lint").status == 0


def test_a_mapping_file_adds_labels_and_types(lake):
    book = workbook(lake, "Feld|Datentyp|Pflicht\nbetrag|Geld|ja\nid|NUMBER(10)\nn|NUMBER(1,0)")
    refused = lake.run("import", book)
    assert refused.status == 2
    assert "include/import.yaml" in refused.err
    lake.write(
        "include/import.yaml",
        "labels: {name: Feld, type: Datentyp, required: Pflicht}\nmarks: {yes: ja}\n"
        "types:\n  decimal(12,2): [Geld]\n  long: NUMBER(10)\n",
    )
    assert lake.run("import", book).status == 0
    assert columns() == "betrag decimal(12,2)!, id long, n decimal(1,0)"
    lake.write("include/import.yaml", "types:\n  lung: [X]\n")
    assert "import.yaml:2: types.lung: unknown type" in lake.run("import", book).err


def test_what_is_no_workbook_is_refused(lake):
    assert "cannot be read as a workbook" in lake.run("import", lake.write("a.xlsx", "a,b\n")).err
    assert lake.run("import", lake.root / "absent.xlsx").status == 2


def test_a_formula_without_its_result_is_reported(lake):
    assert list(imported(lake, "|No|Name|Type|Length\n|=ROW()|a|text|=2*5")) == ["E2"]


def test_500_fields(lake):
    imported(lake, "Name|Type\n" + "\n".join(f"c{i}|int" for i in range(500)))
    imported(lake, "Name|Type\n" + "\n".join(f"c{i}|bigint" for i in range(500)))
    assert [column.type for column in contract().columns.values()] == ["long"] * 500


def test_a_length_in_words_is_followed_or_reported(lake):
    notes = imported(lake, "Field | Type\na | String (max 50)\nb | Text (up to 9)\nc | Date and time")
    assert (columns(), list(notes)) == ("a string(50), b string, c timestamp", ["B3"])

"""Table files as people and programs save them. Each must give the clean file's graph."""

import csv
import gzip
import json
import random
from io import BytesIO, StringIO

import duckdb
import openpyxl
import pandas as pd
import pytest

import datamodules
from zoo import InputError
from zoo.graph.tables import TableSettings
from zoo.graph.tables.limits import LIMITS

COLUMNS = {"id": "id", "text": ("title",), "label": "topic", "links": ("cites:self",)}
HEADER = ["id", "title", "topic", "cites"]
LONG = "1234567890123456789"
ROWS = [
    ["007", "Muñoz\u2019s graphs, trees; and more", "ml", "7;NA"],
    ["7", 'The "best" café', "db", ""],
    ["NA", "Two\nlines", "ml", "null"],
    ["null", "'Tis plain", "db", f"{LONG}1"],
    [f"{LONG}0", "# 1 for €5", "ml", ""],
    [f"{LONG}1", "back\\slash\\", "db", "007"],
]
TABLE = [HEADER, *ROWS]
CITATIONS = {("007", "7"), ("007", "NA"), ("NA", "null"), ("null", f"{LONG}1"), (f"{LONG}1", "007")}


def delimited(table, encoding="utf-8", **dialect):
    text = StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(table)
    return text.getvalue().encode(encoding)


def records(table):
    return [dict(zip(table[0], row, strict=True)) for row in table[1:]]


def json_lines(table, encoding="utf-8", end="\n"):
    return end.join(json.dumps(row, ensure_ascii=False) for row in records(table)).encode(encoding)


def workbook(*tables):
    book, buffer = openpyxl.Workbook(), BytesIO()  # Its first sheet stays empty.
    for table in tables:
        sheet = book.create_sheet()
        for row in table:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


def nodes_of(graph):
    nodes = graph.nodes[graph.target]
    labels = [nodes.labels.classes[value] for value in nodes.labels.values]
    return [list(row) for row in zip(nodes.ids, nodes.text, labels, strict=True)]


def assert_clean(graph):
    assert nodes_of(graph) == [row[:3] for row in ROWS]
    [edges], ids = graph.edges.values(), graph.nodes[graph.target].ids
    assert {(ids[source], ids[target]) for source, target in edges.index.T} == CITATIONS


@pytest.fixture
def load(tmp_path):
    def load(name, data, **settings):
        (tmp_path / name).write_bytes(data)
        return datamodules.load(tmp_path / name, TableSettings(**COLUMNS | settings))

    return load


@pytest.fixture
def parquet(tmp_path):
    def parquet(table, selection="*"):
        frame, path = pd.DataFrame(records(table), dtype=object), tmp_path / "written"
        with duckdb.connect() as connection:
            connection.from_df(frame).select(selection).write_parquet(str(path))
        return path.read_bytes()

    return parquet


TITLED = [["Papers by topic, 2024"], [], *TABLE]
SPACED = [[], HEADER, [""] * 4, *ROWS[:3], [], ["  "], *ROWS[3:], [""] * 4, []]
RETYPED = [[" ID", "Title ", "TOPIC\xa0", " Cites "], *ROWS]
SAVED = {
    "clean.csv": delimited(TABLE),
    "tabs.tsv": delimited(TABLE, delimiter="\t"),
    "tabs.csv": delimited(TABLE, delimiter="\t"),
    "semicolons.csv": delimited(TABLE, delimiter=";"),
    "excel hint.csv": b"sep=;\n" + delimited(TABLE, delimiter=";"),
    "pipes.txt": delimited(TABLE, delimiter="|"),
    "all quoted.csv": delimited(TABLE, quoting=csv.QUOTE_ALL),
    "bom.csv": delimited(TABLE, "utf-8-sig", quoting=csv.QUOTE_ALL),
    "utf-16.txt": delimited(TABLE, "utf-16", delimiter="\t", lineterminator="\r\n"),
    "windows-1252.csv": delimited(TABLE, "cp1252"),
    "crlf.csv": delimited(TABLE).replace(b"\n", b"\r\n"),
    "cr.csv": delimited(TABLE).replace(b"\n", b"\r"),
    "no last line end.csv": delimited(TABLE).rstrip(),
    "blank rows.csv": delimited(SPACED),
    "title.csv": delimited(TITLED),
    "title that names a column.csv": delimited([["Topic", "", "", ""], *TABLE], delimiter=";"),
    "retyped header.csv": delimited(RETYPED),
    "empty columns.csv": delimited([["", *row, "", ""] for row in TABLE]),
    "trailing commas.csv": delimited([HEADER, *([*row, ""] for row in ROWS)]),
    "line break in header.csv": delimited([["a\nb", *HEADER], *(["", *row] for row in ROWS)]),
    "PACKED.CSV.GZ": gzip.compress(delimited(TABLE)),
    "clean.jsonl": json_lines(TABLE),
    "packed.jsonl.gz": gzip.compress(json_lines(TABLE)),
    "windows.jsonl": json_lines(RETYPED, "utf-8-sig", "\r\n\r\n"),
    "cr.jsonl": json_lines(TABLE, end="\r"),
    "utf-16.ndjson": json_lines(TABLE, "utf-16"),
    "array.json": json.dumps(records(TABLE), indent=2).encode(),
    "clean.xlsx": workbook(TABLE),
    "title.xlsx": workbook(TITLED),
    "blank rows.xlsx": workbook(SPACED),
    "retyped header.xlsx": workbook(RETYPED),
    "second sheet.xlsx": workbook([["Notes"], ["None yet"]], TABLE),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_graph(load, name):
    assert_clean(load(name, SAVED[name]))


@pytest.mark.parametrize("selection", ["*", "id, title, topic, split(cites, ';') AS cites"])
def test_parquet_with_joined_or_real_lists(load, parquet, selection):
    assert_clean(load("t.parquet", parquet(TABLE, selection)))
    assert_clean(load("t.parquet.gz", gzip.compress(parquet(TABLE, selection))))


def test_a_zip_may_hold_one_table(load, zipped):
    assert_clean(load("t.zip", zipped({"t.csv": delimited(TABLE)})))
    with pytest.raises(InputError, match=r"t\.zip holds 2 files"):
        load("t.zip", zipped({"a.csv": "", "b.csv": ""}))


@pytest.mark.parametrize(("name", "write"), [("t.csv", delimited), ("t.xlsx", workbook)])
def test_a_file_with_no_header_keeps_its_first_row(load, name, write):
    assert_clean(load(name, write(ROWS), columns=tuple(HEADER)))
    with pytest.raises(InputError, match="--columns"):
        load(name, write(ROWS))
    with pytest.raises(InputError, match=r"names 5 columns.* has 4"):
        load(name, write(ROWS), columns=(*HEADER, "year"))


def test_ids_written_as_numbers_keep_their_digits(load, parquet):
    small = [HEADER, [1, "a", "ml", 20], [20.0, "b", "db", None]]
    large = [HEADER, [int(f"{LONG}0"), "a", "ml", None], [int(f"{LONG}1"), "b", "db", None]]

    for graph in load("t.xlsx", workbook(small)), load("t.jsonl", json_lines(small)):
        assert [row[0] for row in nodes_of(graph)] == ["1", "20"]
        assert [len(edges) for edges in graph.edges.values()] == [1]
    for graph in load("t.jsonl", json_lines(large)), load("t.parquet", parquet(large)):
        assert [row[0] for row in nodes_of(graph)] == [f"{LONG}0", f"{LONG}1"]


def test_another_encoding_is_read_when_named(load):
    rows = [["1", "图神经网络", "学习", ""], ["2", "数据库查询", "数据", "1"]]

    graph = load("t.csv", delimited([HEADER, *rows], "gb18030"), encoding="gb18030")

    assert nodes_of(graph) == [row[:3] for row in rows]
    with pytest.raises(InputError, match=r"Cannot decode t\.csv"):
        load("t.csv", delimited(TABLE), encoding="no-such")


@pytest.mark.parametrize("title", ["é", "Ã©tÃ© â€œx", "😀" * 40, "$%^&*<>{}~" * 9, "\x1b[0m\x07"])
def test_utf_8_is_read_as_such_however_odd_its_text(load, title):
    rows = [["1", title, "ml", ""], ["2", title, "db", "1"]]

    assert nodes_of(load("t.csv", delimited([HEADER, *rows]))) == [row[:3] for row in rows]


def test_half_an_emoji_in_json_becomes_a_replacement_character(load):
    table = [HEADER, ["1", "😀 cut \ud83d", "ml", ""], ["2", "\\ud83d", "db", "1"]]

    graph = load("t.json", json.dumps(records(table)).encode())

    assert graph.nodes[graph.target].text == ["😀 cut \ufffd", "\\ud83d"]


def test_a_first_quote_or_accent_may_come_late(load):
    rows = [[str(number), "it's plain", "ml", ""] for number in range(41_000)]
    rows.append(["last", 'a "late", café', "db", "1"])

    graph = load("t.csv", delimited([HEADER, *rows], "cp1252"))

    assert nodes_of(graph) == [row[:3] for row in rows]


START = b"Papers\nid,title,topic,cites\n1,a,ml,\n"
REFUSED = {
    "long.csv": (START + b"2,b,c,db,1\n", "line 4 .*more cells than the 4"),
    "shifted.csv": (START + b"2,b,c,db,\n3,d,db,\n", "line 4 .*more cells than the 4"),
    "row names.csv": (b"id,title,topic,cites\nr1,1,a,ml,\nr2,2,b,db,1", "line 2 .*more cells"),
    "short.csv": (START + b"2,b\n3,c,db,\n", "line 4 .*fewer cells than the 4"),
    "after breaks.csv": (START + b'2,"b\n\nb",db,\n\n3,c\n', "line 8 .*fewer cells"),
    "open quote.csv": (START + b'2,"b,db,\n3,c,db,\n', "line 4 .*quotation mark"),
    "cut in a quote.csv": (START + b'2,b,db,"1;', "line 4 .*quotation mark"),
    "inner quote.csv": (START + b'2,"b" c,db,\n3,c,db,\n', "line 4 .*quotation mark"),
    "twice.csv": (b"id,title,topic,cites,topic\n1,a,ml,,db\n", "2 columns called 'topic'"),
    "misspelt.csv": (b"id,titel,topic,cites\n1,a,ml,\n", "Did you mean 'titel'"),
    "empty.csv": (b"", "is empty"),
    "binary.csv": (bytes(range(256)) * 4, "--encoding"),
    "cut.csv.gz": (SAVED["PACKED.CSV.GZ"][:-12], "Copy or save it again"),
    "cut.xlsx": (SAVED["clean.xlsx"][:-50], "save it again"),
    "cut.parquet": (b"PAR1 and no more", "damaged"),
    "cut.jsonl": (json_lines(TABLE)[:-5], "line 6 is no JSON"),
    "scalar.jsonl": (json_lines(TABLE) + b"\n3", "line 7 .*no JSON object"),
    "respelled.jsonl": (json_lines(TABLE) + b'\n{"id": 9, "Topic": "db"}', "row 7 has 'Topic'"),
    "rounded.xlsx": (workbook([*TABLE, [10**19 + 1, "a", "ml"]]), "row 7: 'id' .* 15 digits"),
    "two sheets.xlsx": (workbook(TABLE, TABLE), "Several sheets"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_ragged_damaged_or_ambiguous_file_is_refused_with_place_and_cause(load, name):
    data, cause = REFUSED[name]

    with pytest.raises(InputError, match=cause) as refusal:
        load(name, data)

    assert name in str(refusal.value)


@pytest.mark.parametrize("name", ["t[1].csv", "t*.csv", "t?.csv", "{t1,x}.csv", "it's id=3.csv"])
def test_a_file_name_is_no_pattern(load, tmp_path, name):
    (tmp_path / "t1.csv").write_bytes(START)

    assert_clean(load(name, delimited(TABLE)))


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (tmp_path / "t.csv").open("wb") as file:
        file.truncate(LIMITS["bytes"] + 1)

    with pytest.raises(InputError, match=r"limit of .* bytes"):
        datamodules.load(tmp_path / "t.csv", TableSettings(**COLUMNS))


def test_the_size_limit_holds_for_what_is_unpacked(load, monkeypatch):
    monkeypatch.setitem(LIMITS, "bytes", 500)
    data = delimited(TABLE) + b"\n" * 500

    with pytest.raises(InputError, match="unpacked, has more than the limit of 500"):
        load("t.csv.gz", gzip.compress(data))


@pytest.mark.parametrize(("unit", "count"), [("rows", 6), ("columns", 4), ("cells", 24)])
@pytest.mark.parametrize(
    "name", ["clean.csv", "clean.jsonl", "array.json", "clean.xlsx", "t.parquet"]
)
def test_a_table_is_read_up_to_each_limit(load, parquet, monkeypatch, name, unit, count):
    data = SAVED.get(name) or parquet(TABLE)

    monkeypatch.setitem(LIMITS, unit, 2 * count)
    assert_clean(load(name, data))
    monkeypatch.setitem(LIMITS, unit, count - 1)
    with pytest.raises(InputError, match=f"limit of {count - 1} {unit}"):
        load(name, data)


PIECES = [*"ab0 ,;|\t\n\"'\\#é中😀\u2028", '""', "\n \n", "NA", "null", ", "]


@pytest.mark.parametrize("seed", range(20))
def test_any_text_comes_back_from_any_format(load, parquet, seed):
    rng = random.Random(seed)
    texts = ["".join(rng.choices(PIECES, k=rng.randrange(12))).strip() for _ in range(15)]
    rows = [[f"{n:03}", text, rng.choice(["ml", "db"]), "000"] for n, text in enumerate(texts)]
    table, encoding = [HEADER, *rows], rng.choice(["utf-8", "utf-8-sig", "utf-16"])
    dialect = {"delimiter": rng.choice(",;\t|"), "lineterminator": rng.choice(["\n", "\r\n"])}
    files = {
        "t.csv": delimited(table, encoding, **dialect),
        "t.jsonl": json_lines(table, encoding),
        "t.xlsx": workbook(table),
        "t.parquet": parquet(table),
    }

    for name, data in files.items():
        assert nodes_of(load(name, data)) == [row[:3] for row in rows], name

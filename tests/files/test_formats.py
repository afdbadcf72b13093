"""JSON, Parquet, workbooks, lines of text, folders and pipes."""

import gzip
import io
import json
import os
import subprocess
import sys
import threading
import zipfile
from datetime import date, datetime
from decimal import Decimal

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from reviewpulse.errors import InvalidReviewError, UsageError
from reviewpulse.files import BadRow, ReadOptions, read_reviews
from reviewpulse.review import Review
from reviewpulse.wire import Codec

DAY = 1741910400000
ROWS = [
    {"product_id": "007", "review_id": 1, "text": "Café", "rating": 4.5, "timestamp": "2025-03-14"},
    {"product_id": 42.0, "review_id": 2**70, "text": "Poor", "images": [{"title": "A", "text": "B"}]},
]
REVIEWS = [Review("007", "1", "Café", timestamp=DAY, rating=4.5), Review("42", str(2**70), "Poor")]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


JSON_FORMS = {
    "lines": lines(ROWS),
    "blank lines": "\n\n" + lines(ROWS).replace("\n", "\r\n \r\n"),
    "marks": "\ufeff" + lines(ROWS[:1]) + "\ufeff" + lines(ROWS[1:]),
    "utf-16": lines(ROWS).encode("utf-16"),
    "gzip": gzip.compress(lines(ROWS).encode()),
    "array": json.dumps(ROWS),
    "indented array": json.dumps(ROWS, indent=20, ensure_ascii=False),
    "wrapped": json.dumps({"id": "x", "message": "ok", "data": {"tags": [{"a": "b"}], "reviews": ROWS}}),
    "indented and wrapped": json.dumps({"count": 2, "reviews": ROWS}, indent=2),
    "wrapped, one to a line": '{"reviews": [\n' + ",\n".join(map(json.dumps, ROWS)) + "\n]}",
    "pages": lines({"reviews": [row]} for row in ROWS),
    "indented objects": "\n".join(json.dumps(row, indent=2) for row in ROWS),
}


@pytest.mark.parametrize("name", ["reviews.json", "reviews.jsonl", "download"])
@pytest.mark.parametrize("form", JSON_FORMS)
def test_json(read, form, name):
    assert read(JSON_FORMS[form], name) == REVIEWS


_IDS = st.sampled_from(["a", " a", "007", "1.0", "NULL", 42, 42.0, "", None, True, [1]])
_MESSAGES = st.fixed_dictionaries(
    {
        "timestamp": st.sampled_from(
            [None, 0, 45730, 1741910400.5, DAY, str(DAY), "2025-03-14T10:00+02:00", -1]
        )
    },
    optional={
        "product_id": _IDS,
        "review_id": _IDS,
        "text": st.sampled_from([" Good ", "", None, 5]),
        "title": st.sampled_from(["Yes", None, {}]),
        "rating": st.sampled_from([1, 4.5, "3", 9, None, True, [5]]),
        "category": st.sampled_from(["toys", 3, ""]),
        "product_name": st.sampled_from(["Mug", None]),
        "deleted": st.sampled_from([True, False, "true", 0, None, "maybe"]),
        "unknown": st.just({"text": "Ignored"}),
    },
)


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(_MESSAGES, max_size=8))
def test_messages_mean_what_they_mean_on_kafka(read, messages):
    def on_kafka(message):
        try:
            return Codec().decode(None, json.dumps(message).encode(), DAY)
        except InvalidReviewError as error:
            return str(error)

    messages = [ROWS[0], *messages]
    rows = [row.reason if isinstance(row, BadRow) else row for row in read(lines(messages), "m.jsonl")]
    assert rows == list(map(on_kafka, messages))


def test_fields_may_first_appear_late(read):
    late = {"title": "Yes", "timestamp": DAY, "rating": 5, "category": "toys", "product_name": "Mug"}
    plain = {"product_id": "p", "review_id": "r", "text": "Good"}
    rows = read(lines([plain] * 1500 + [plain | late, plain | {"deleted": True}]), "m.jsonl")
    assert rows[-2:] == [Review(**plain, **late), Review("p", "r", deleted=True)]


def test_messages_need_no_text(read):
    message = {"product_id": "p", "review_id": "r", "title": "Very good"}
    assert read(lines([message | {"source": "web"}]), "m.jsonl") == [Review(**message)]


def test_nested_fields(read):
    content = lines([{"product": {"id": 7, "name": "Mug"}, "review": {"id": "r", "words": "Good"}}])
    assert read(content, columns={"text": "review.words"}) == [Review("7", "r", "Good", product_name="Mug")]


@pytest.mark.parametrize("name", ["m.jsonl", "download"])
@pytest.mark.parametrize(
    "broken",
    [b'{"text": "cut', b'{"text": "a"', b"plain words", b'{"text": "\xe9"}', b'{"a":' * 100_000],
    ids=lambda line: str(line[:12]),
)
def test_a_broken_line_costs_only_itself(read, broken, name):
    bad, *good = read(broken + b"\n" + lines(ROWS).encode(), name)
    assert bad.line == 1
    assert good == REVIEWS


def test_a_list_longer_than_any_buffer(read):
    rows = [{"product_id": "p", "review_id": n, "text": '], {"' * (n % 50) * (n % 700)} for n in range(150)]
    rows[70]["text"] = "Half an emoji: \ud83d"
    texts = [row.line if isinstance(row, BadRow) else row.text for row in read(json.dumps(rows), "m.json")]
    assert texts == [71 if n == 70 else row["text"] for n, row in enumerate(rows)]


@pytest.mark.parametrize(
    "start", ["[" * 100_000, "[" + "9" * 5000, "["], ids=["deep", "long number", "empty"]
)
def test_a_hopeless_document_is_one_bad_row(read, start):
    assert [row.line for row in read(start, "m.json")] == [1]


def test_a_cut_file_gives_what_it_has_and_says_so(read):
    *good, bad = read(json.dumps(ROWS)[:-20], "m.json")
    assert good == REVIEWS[:1]
    assert str(bad).startswith(f"{bad.file}, item 2: the JSON can't be read from here on")
    *good, bad = read(gzip.compress(lines(ROWS * 500).encode())[:-30], "m.jsonl.gz")
    assert good[:2] == REVIEWS
    assert "damaged" in bad.reason


@pytest.mark.parametrize("name", ["reviews.txt", "download"])
@pytest.mark.parametrize(
    "texts",
    [
        ["Good"],
        ["My pos terminal broke"],
        ["Good, cheap", "Bad, broken"],
        ["[Update] It broke", '"Great" they said', "Feedback", "product, price; rating"],
        ["Great product", "It cost 1,000"],
    ],
)
def test_lines_of_text(read, texts, name):
    assert [row.text for row in read("\r\n\r\n".join(texts), name, need_ids=False)] == texts


def test_a_list_of_texts_and_a_forced_format(read):
    assert [row.text for row in read('["Good", "Bad"]', "t.json", need_ids=False)] == ["Good", "Bad"]
    assert [row.text for row in read("a,b\nc,d\n", need_ids=False, format="lines")] == ["a,b", "c,d"]


def test_blitzer_lines(read):
    *good, bad = read("dvd neg 3.txt dull , slow\nbooks pos 3.txt a text , a joy\nwords\n", need_ids=False)
    assert good == [
        Review("", "dvd/neg/3.txt", "dull , slow", rating=1, category="dvd"),
        Review("", "books/pos/3.txt", "a text , a joy", rating=5, category="books"),
    ]
    assert bad.line == 3


def test_parquet(read):
    import pyarrow as pa
    from pyarrow import parquet

    columns = {
        "asin": [b"007", None],
        "review_id": [1, 2],
        "review": [{"text": "Good"}, {"text": "Bad"}],
        "stars": [Decimal("4.5"), None],
        "date": pa.array([DAY * 10**6 + 1, None], pa.timestamp("ns", "Asia/Tokyo")),
        "images": [[1], []],
    }
    file = io.BytesIO()
    parquet.write_table(pa.table(columns), file)
    for content in file.getvalue(), gzip.compress(file.getvalue()):
        good, bad = read(content, "part-0")
        assert good == Review("007", "1", "Good", timestamp=DAY, rating=4.5)
        assert (bad.line, bad.reason) == (2, "product_id is missing")
    with pytest.raises(UsageError, match="Can't read"):
        read(file.getvalue()[:-20], "cut.parquet")


def test_workbooks(read):
    import openpyxl

    book = openpyxl.Workbook()
    book.active.append(["Exported on Monday"])
    book.create_sheet("Empty")
    header = ["SKU", "Review ID", "Review", "Stars", "Date", "Published"]
    march, april, hidden = (book.create_sheet(name) for name in ("March", "April", "Old"))
    for row in [], [None, "All reviews"], [None, *header], [None, "007", 1, 10, 4, date(2025, 3, 14), True]:
        march.append(row)
    march.append([None, 42, 1e17, "Good"])
    for sheet in april, hidden:
        sheet.append(header)
        sheet.append([42, 2, "Good", 5, datetime(2025, 3, 14, 0, 0, 1), True])
        sheet.append([42, 3, "Good", 5, None, False])
    hidden.sheet_state = "hidden"
    book.save(file := io.BytesIO())

    first, bad, *rest = read(file.getvalue(), "reviews.xlsx")
    assert first == Review("007", "1", "10", timestamp=DAY, rating=4)
    assert bad.file.endswith("reviews.xlsx (March)") and bad.line == 5 and "rounded" in bad.reason
    assert rest == [
        Review("42", "2", "Good", timestamp=DAY + 1000, rating=5),
        Review("42", "3", deleted=True),
    ]


def test_a_sheet_too_large_to_load_is_refused(read):
    import openpyxl

    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "text", "stray"
    book.save(file := io.BytesIO())
    with pytest.raises(UsageError, match="30,000,000 cells"):
        read(file.getvalue(), "reviews.xlsx")


def test_other_kinds_of_file_are_refused(read):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as packed:
        packed.writestr("reviews.csv", "text\nGood\n")
    for content, advice in (
        (archive.getvalue(), "Unpack"),
        (b"%PDF-1.7", "PDF"),
        (bytes(range(9)) * 9, "not text"),
    ):
        with pytest.raises(UsageError, match=advice):
            read(content, "download", need_ids=False)


@pytest.mark.parametrize("name", ["a.csv", "a.json", "a.txt"])
def test_an_empty_file_has_no_rows(read, name):
    assert read("", name) == read("\n \n", name) == []


def test_folders(tmp_path):
    (tmp_path / "b").mkdir()
    (tmp_path / "b" / "week.CSV.gz").write_bytes(gzip.compress(b"product,text\np,Second\n"))
    (tmp_path / "a.jsonl").write_text('{"product": "p", "text": "First"}')
    for name in "README.txt", ".hidden.csv", "~$open.xlsx", "_SUCCESS", "logo.png":
        (tmp_path / name).write_text("Not a review")
    assert [row.text for row in read_reviews([str(tmp_path)])] == ["First", "Second"]


def test_a_mistake_in_any_file_comes_before_the_first_row(tmp_path):
    (tmp_path / "a.csv").write_text("product,text\np,Good\n")
    (tmp_path / "b.csv").write_text("wer,was\nich,gut\n")
    for second in "b.csv", "missing.csv":
        with pytest.raises(UsageError, match=second):
            next(read_reviews([str(tmp_path / "a.csv"), str(tmp_path / second)]))


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_pipe_is_looked_through_like_a_file(read, tmp_path, pack):
    rows = "".join(f"r{n},p,{'Words ' * 100},01/02/2025\n" for n in range(3000))
    content = f"id,product,text,date\n{rows}last,p,End,13/02/2025\n".encode()
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[pack(content)], daemon=True).start()
    assert list(read_reviews([str(pipe)], ReadOptions())) == read(content)


def test_small_files_and_the_flags_load_no_heavy_library(tmp_path):
    (tmp_path / "a.csv").write_text("product,text\np,Good\n")
    (tmp_path / "b.jsonl").write_text(lines(ROWS))
    program = """
import sys, reviewpulse.files.flags
assert "reviewpulse.files.reader" not in sys.modules
assert len(list(reviewpulse.files.read_reviews(sys.argv[1:]))) == 3
assert not {"pyarrow", "numpy", "python_calamine"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)

"""CSV and TSV in the shapes that people save them in."""

import csv
import gzip
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from reviewpulse.errors import UsageError
from reviewpulse.files import BadRow
from reviewpulse.files.records import record_parser
from reviewpulse.review import Review

HEADER = ["product_id", "review_id", "text", "rating", "date"]
ROWS = [
    ["007", "0012", "Café-style mug; it’s lovely, and “sturdy”.", "4", "2025-03-01"],
    ["007", "0013", 'Two lines,\nand a 5" crack | sadly', "1", "2025-03-14"],
    ["8", "r3", "Fine", "3", ""],
]
REVIEWS = [
    Review("007", "0012", ROWS[0][2], timestamp=1740787200000, rating=4),
    Review("007", "0013", ROWS[1][2], timestamp=1741910400000, rating=1),
    Review("8", "r3", "Fine", rating=3),
]


def table(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


SAME_AS_CLEAN = {
    "clean": table(),
    "semicolons": table(delimiter=";"),
    "tabs": table(delimiter="\t"),
    "bars": table(delimiter="|"),
    "all quoted": table(quoting=csv.QUOTE_ALL),
    "unix lines": table(lineterminator="\n"),
    "no last line end": table().rstrip(),
    "capitals": table([["Product ID", "REVIEW-ID", " Text ", "Rating", "DATE"], *ROWS]),
    "title": table([["Reviews"], ["Product", "Mug"], [], HEADER, *ROWS]),
    "title with a quote": 'The 5" mug\n' + table(),
    "separator line": "sep=;\n" + table(delimiter=";"),
    "empty rows": table([HEADER, ROWS[0], [], [""] * 5, ["  "], *ROWS[1:], [""] * 5]),
    "header again": table([HEADER, ROWS[0], HEADER, *ROWS[1:]]),
    "separator at the end": table([HEADER, *([*row, ""] for row in ROWS)]),
    "padded": "\n".join(", ".join('"' + c.replace('"', '""') + '"' for c in row) for row in (HEADER, *ROWS)),
    "gzip": gzip.compress(table().encode()),
    **{name: table().encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252")},
}


@pytest.mark.parametrize("name", ["reviews.csv", "export.TXT", "download"])
@pytest.mark.parametrize("variant", SAME_AS_CLEAN)
def test_reads_like_a_clean_file(read, variant, name):
    assert read(SAME_AS_CLEAN[variant], name) == REVIEWS


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    texts=st.lists(st.text("ab ,;\"\n\r'é", max_size=12), min_size=1, max_size=6),
    separator=st.sampled_from(",;\t|"),
    place=st.integers(0, 2),
)
def test_any_text_survives_any_separator(read, texts, separator, place):
    def row(ids, text):
        return [*ids[:place], text, *ids[place:]]

    rows = [row(["product_id", "review_id"], "text"), *(row(["p", f"r{n}"], t) for n, t in enumerate(texts))]
    assert [review.text for review in read(table(rows, delimiter=separator), encoding="utf-8")] == texts


@settings(max_examples=1000)
@given(st.text('a ,""\n\r', min_size=1, max_size=16), st.booleans())
def test_records_are_parsed_as_the_csv_module_does(text, padded):
    ours, theirs = io.StringIO(text, newline=""), io.StringIO(text, newline="")
    try:
        expected = next(csv.reader(theirs, skipinitialspace=padded, strict=True)) or [""]
    except csv.Error:
        expected = None
    assert record_parser(",", padded, lambda _: ours.readline())(ours.readline()) == expected
    assert ours.read() == theirs.read()


@pytest.mark.parametrize("cell", ["4", "4.0", "4,0", " 4 ", "4/5", "4.0 out of 5 stars", "4 Stars", "★★★★☆"])
def test_ratings(read, cell):
    assert read(f"product;text;stars\np;Good;{cell}\n")[0].rating == 4


@pytest.mark.parametrize("cell", ["", "n/a", "0", "11", "4/10", "nan"])
def test_an_unusable_rating_does_not_cost_the_review(read, cell):
    assert [(row.text, row.rating) for row in read(f"product;text;stars\np;Good;{cell}\n")] == [
        ("Good", None)
    ]


@pytest.mark.parametrize("last", [True, False])
def test_quotes_in_tsv_are_ordinary_characters(read, last):
    texts = ['"Great until it broke', "Plain", 'A screen of 5"', '"Best" is a stretch', 'He said "no"', '"']
    rows = [f"p\t5\t{text}" if last else f"p\t{text}\t5" for text in texts]
    header = "product\tstars\ttext" if last else "product\ttext\tstars"
    assert [review.text for review in read("\n".join([header, *rows]), "dump.tsv")] == texts


def test_an_open_quote_costs_only_its_own_row(read):
    rows = read('product,text,stars\np,"Never closed,5\np,Second,4\np,"Third, quoted",3\np,"Cut of')
    assert [(row.line, row.reason) if isinstance(row, BadRow) else row.text for row in rows] == [
        (2, "a quote is out of place or never closed"),
        "Second",
        "Third, quoted",
        (5, "a quote is out of place or never closed"),
    ]


def test_a_file_of_open_quotes_is_not_read_over_and_over(read):
    rows = read("product,text,stars\n" + 'a","b\n' * 20_000)
    assert all(isinstance(row, BadRow) for row in rows)
    assert len(rows) < 100


def test_bad_rows_name_the_line_where_they_start(read):
    rows = read(
        "Export\nproduct,text,date\n"
        'p,"One\ntwo",2025-03-01\n'
        ',"No\nproduct",2025-03-01\n'
        "p,An extra, comma,2025-03-01\n"
        "p,Cut short\n"
        "p,Bad day,2025-02-30\n"
        "Total,,\n"
        "p,Last,2025-03-02\n"
    )
    assert [(row.line, row.reason) for row in rows if isinstance(row, BadRow)] == [
        (5, "product_id is missing"),
        (7, "the header has 3 columns, but the row has 4"),
        (8, "the header has 3 columns, but the row has 2"),
        (9, "timestamp is not a day of the calendar"),
        (10, "the row has no id, text, date or rating"),
    ]
    assert [row.text for row in rows if isinstance(row, Review)] == ["One\ntwo", "Last"]


def test_a_long_review_is_whole_and_a_longer_one_refused(read):
    whole, long, endless, last = read(
        "product,text\n" + "".join(f"p,{'a' * size}\n" for size in (200_000, 200_001, 9_000_000, 1))
    )
    assert len(whole.text) == 200_000
    assert "200,000 characters" in long.reason
    assert (endless.line, endless.reason) == (4, "the line is longer than 4,000,000 characters")
    assert last.text == "a"


def test_bytes_outside_the_encoding_cost_their_row(read):
    good, bad = read(b"product,text\np,Caf\xc3\xa9\np,Caf\xe9\n", encoding="utf-8")
    assert good.text == "Café"
    assert bad.line == 3 and "--encoding" in bad.reason


@pytest.mark.parametrize("broken", [b"\xe9", b"\xe2\x80", b"\x81"])
def test_a_broken_byte_does_not_make_utf_8_another_encoding(read, broken):
    first, bad, last = read(b"product,text\np,Caf\xc3\xa9\np,Cut " + broken + b"\np,It\xe2\x80\x99s fine\n")
    assert (first.text, last.text) == ("Café", "It’s fine")
    assert bad.line == 3 and "--encoding" in bad.reason


@pytest.mark.parametrize("text", ["Café", "Für „Spaß“ zu teuer"])
def test_windows_1252_that_partly_looks_like_utf_8(read, text):
    assert read(f"product,text\np,{text}".encode("cp1252"))[0].text == text


def test_a_character_cut_by_the_end_of_the_sample_is_not_broken(read):
    start = "product,text\n" + f"p,{'a' * 997}\n" * 1048 + "p,"
    assert read(start.ljust(2**20 - 1, "a") + "é\n")[-1].text.endswith("aé")


def test_a_named_encoding(read):
    assert read("product,text\nКружка,Good\n".encode("cp1251"), encoding="cp1251")[0].product_id == "Кружка"
    with pytest.raises(UsageError, match="no encoding named 'base64'"):
        read("product,text\np,Good\n", encoding="base64")


def test_ids_that_a_spreadsheet_changed(read):
    point, guarded, rounded = read('product,review_id,text\n12.0,a,x\n="007",b,x\np,1.23457E+12,x\n')
    assert (point.product_id, guarded.product_id) == ("12", "007")
    assert "rounded by a spreadsheet" in rounded.reason


def test_one_column_keeps_its_commas(read):
    rows = read('review\nGood, cheap\n"Bad, ""really"""\nOdd, 5" wide\n', need_ids=False)
    assert [row.text for row in rows] == ["Good, cheap", 'Bad, "really"', 'Odd, 5" wide']


def test_columns_by_number_where_there_is_no_header(read):
    content = "5,ann@example.com,Lovely\n1,bo@example.com,Broken\n"
    with pytest.raises(UsageError, match="no header, so its columns are named 1 to 3") as refusal:
        read(content, product="p")
    assert "example.com" not in str(refusal.value)
    rows = read(content, product="p", columns={"text": "3", "rating": "1"})
    assert [(row.text, row.rating) for row in rows] == [("Lovely", 5), ("Broken", 1)]


@pytest.mark.parametrize("name", ["reviews.csv", "reviews.txt"])
@pytest.mark.parametrize("title", ["", "Reviews\n"])
def test_an_unknown_table_is_never_taken_for_lines_of_text(read, name, title):
    with pytest.raises(UsageError, match="columns are 'wer', 'Meinung'"):
        read(title + "wer,Meinung\nann@example.com,Gut\nbo@example.com,Schlecht\n", name, product="p")

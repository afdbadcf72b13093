"""Which format a file is in, going by its content before its name."""

import codecs
import json
import re
from itertools import islice

from reviewpulse.errors import UsageError
from reviewpulse.files.binary import parquet_table, workbook_tables
from reviewpulse.files.delimited import delimited_table, find_dialect
from reviewpulse.files.documents import json_table
from reviewpulse.files.options import ReadOptions
from reviewpulse.files.sources import Source, flaw_in
from reviewpulse.files.table import Rows, Table

_ENCODING_SAMPLE_BYTES = 1 << 20
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_JSON_START = re.compile(r'\s*(\[\s*([{"\]]|$)|\{\s*(["}]|$))')
_JSON_LINE = re.compile(r'\s*\{"')
_BLITZER_LINE = re.compile(r"([\w&-]+) (pos|neg) (\w+\.txt)(?: |$)")
_NOT_READ = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file. Save it as xlsx or CSV",
    b"%PDF-": "a PDF file. Export the reviews as CSV",
    b"BZh91AY": "packed with bzip2. Unpack it first",
    b"\xfd7zXZ": "packed with xz. Unpack it first",
    b"\x28\xb5\x2f\xfd": "packed with zstd. Unpack it first",
}


def open_tables(source: Source, options: ReadOptions) -> list[Table]:
    """The file's table; a workbook can have several."""
    start = source.head(12)
    for magic, advice in _NOT_READ.items():
        if start.startswith(magic):
            raise UsageError(f"It is {advice}.")
    if start.startswith(b"PAR1\x15") or options.format == "parquet":
        return [parquet_table(source, options.columns)]
    if start.startswith(b"PK\x03\x04") or options.format == "xlsx":
        return workbook_tables(source, options.columns)

    kind = options.format or source.suffix_format
    encoding = _codec(options.encoding or json.detect_encoding(start))
    if kind == "json" or (not options.format and _JSON_START.match(start.decode(encoding, "ignore"))):
        return [json_table(source, encoding, options.columns)]

    encoding = _codec(options.encoding or _detect_encoding(source.head(_ENCODING_SAMPLE_BYTES)))
    remarks = [] if encoding == "utf-8-sig" else [f"encoding {encoding}"]
    if options.format != "lines":
        if not options.format and _mostly(_JSON_LINE, source, encoding):
            return [json_table(source, encoding, options.columns)]
        if not options.format and _mostly(_BLITZER_LINE, source, encoding):
            names = ["category", "label", "review_id", "text"]
            return [Table(lambda: _blitzer(source, encoding), names, remarks=["Blitzer's lines", *remarks])]
        dialect = find_dialect(source, encoding, options.columns)
        if kind == "csv" or dialect.is_table:
            return [delimited_table(source, encoding, dialect, options.columns, remarks)]
    if source.head(4096).decode(encoding, "ignore").count("\0") > 4:
        raise UsageError("It is not text, nor any format that can be read.")
    return [Table(lambda: _texts(source, encoding), ["text"], remarks=["a review on each line", *remarks])]


def _detect_encoding(sample: bytes) -> str:
    # chardet rules UTF-8 out at its first broken byte, and every whole accent would then be garbled.
    text = codecs.utf_8_decode(sample, "replace", len(sample) < _ENCODING_SAMPLE_BYTES)[0]
    if "\0" not in text and 2 * text.count("\ufffd") <= len(text) - len(text.encode("ascii", "ignore")):
        return "utf-8"
    import chardet

    found = chardet.detect(sample, max_bytes=_ENCODING_SAMPLE_BYTES, include_encodings=_ENCODINGS)["encoding"]
    return found if found and found != "ascii" else "utf-8"


def _codec(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except LookupError:
        raise UsageError(f"There is no encoding named {encoding!r}.") from None
    name = codecs.lookup(encoding).name
    return "utf-8-sig" if name == "utf-8" else name


def _mostly(pattern: re.Pattern[str], source: Source, encoding: str) -> bool:
    top = list(islice(filter(str.strip, source.lines(encoding)), 20))
    return bool(top) and 2 * sum(bool(pattern.match(line)) for line in top) >= len(top)


def _texts(source: Source, encoding: str) -> Rows:
    for number, line in enumerate(source.lines(encoding), 1):
        if line.strip():
            yield number, flaw_in(line) or {"text": line.rstrip("\r\n")}


def _blitzer(source: Source, encoding: str) -> Rows:
    """Lines of `topic label id text`. Ids start again in each topic and label."""
    for number, row in _texts(source, encoding):
        if isinstance(row, dict) and (match := _BLITZER_LINE.match(row["text"])):
            text = row["text"][match.end() :]
            row = {
                "category": match[1],
                "label": match[2],
                "review_id": "/".join(match.groups()),
                "text": text,
            }
            yield number, row
        else:
            yield (
                number,
                row if isinstance(row, str) else "the line doesn't start with a topic, pos or neg, and an id",
            )

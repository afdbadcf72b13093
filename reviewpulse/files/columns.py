"""Which column holds which field, going by names and checked against values. Opens no file."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from reviewpulse.errors import UsageError
from reviewpulse.files.cells import read_stars, word
from reviewpulse.files.dates import find_date_order
from reviewpulse.files.ids import why_not_ids
from reviewpulse.files.names import KNOWN, field_of, plain
from reviewpulse.files.options import DateOrder, ReadOptions
from reviewpulse.files.table import Row, flatten

SAMPLE_ROWS = 1000
_SAMPLE_CHARACTERS = 1000
_SEVERAL_COLUMNS = ("author", "status")
_NAMES_SHOWN = 60


@dataclass
class Layout:
    """How to read one file's rows. `messages` says that they are in our own message format."""

    typed: bool
    messages: bool = False
    known_names: set[str] = field(default_factory=set)
    columns: dict[str, str] = field(default_factory=dict)
    authors: list[str] = field(default_factory=list)
    statuses: list[str] = field(default_factory=list)
    date_order: DateOrder | None = None
    binary_labels: bool = False
    nested: bool = False
    remarks: list[str] = field(default_factory=list)

    def describe(self) -> str:
        chosen = [*self.columns.items(), *(("status", name) for name in self.statuses)]
        named = ", ".join(field if name == field else f"{field}={name}" for field, name in chosen)
        return "; ".join([named, *self.remarks])


def recognise(
    names: Sequence[str],
    rows: Callable[[], Iterable[Row]],
    options: ReadOptions,
    *,
    typed: bool,
    sample_size: int = SAMPLE_ROWS,
) -> Layout:
    """The layout of a table, or a UsageError that says which flag is needed.

    Each call of `rows` starts from the first row. Only a doubtful id column or date order is followed
    past the sample. Without `typed`, every value is text.
    """
    return _Recognition(names, rows, options, typed, sample_size).layout


def _shortened(row: Row) -> Row:
    return {name: value[:_SAMPLE_CHARACTERS] if type(value) is str else value for name, value in row.items()}


class _Recognition:
    def __init__(
        self,
        names: Sequence[str],
        rows: Callable[[], Iterable[Row]],
        options: ReadOptions,
        typed: bool,
        size: int,
    ) -> None:
        self._rows, self._options, self._size = rows, options, size
        top = list(map(_shortened, islice(rows(), size)))
        self._outer = {*names, *(name for row in top for name in row)}
        self._sample = list(map(flatten, top)) if typed else top
        self._names = list(dict.fromkeys([*names, *(name for row in self._sample for name in row)]))
        self._plain = {plain(name): name for name in reversed(self._names)}
        self.layout = Layout(typed, typed and {"product_id", "review_id"} <= self._outer, self._outer)
        self._given = {field: self._named(field, name) for field, name in options.columns.items()}
        self._choose_columns()
        self._require_columns()
        self._choose_review_id()
        self._choose_date_order()

    def _named(self, field: str, name: str) -> str:
        if field not in KNOWN:
            raise UsageError(f"--column knows no field {field!r}. The fields are {', '.join(KNOWN)}.")
        if not name or name in self._names:
            return name
        if plain(name) in self._plain:
            return self._plain[plain(name)]
        if self.layout.typed and any(name in row for row in self._all_rows(name)):
            self._outer |= {name} if "." not in name else set()
            return name
        raise UsageError(f"It has no column {name!r}. {self._found()}")

    def _candidates(self, field: str) -> list[str]:
        if field in self._given:
            return [self._given[field]] if self._given[field] else []
        if self.layout.messages and field in self._outer:
            return [field]
        # A column that the user gave a job has no other, but any column can be the category as well.
        taken = {name for job, name in self._given.items() if job not in ("category", "product_id")}
        found = [self._plain[name] for name in KNOWN[field] if name in self._plain]
        found = [name for name in found if name not in taken and self._suits(field, name)]
        return found if field in _SEVERAL_COLUMNS else sorted(found, key=lambda name: not self._values(name))

    def _values(self, name: str) -> list[Any]:
        return [value for row in self._sample if (value := row.get(name)) not in (None, "")]

    def _suits(self, field: str, name: str) -> bool:
        values = self._values(name)
        if 2 * sum(isinstance(value, list | dict) for value in values) > len(values):
            return False
        if field in ("text", "title") and plain(name) != field:
            return 2 * sum(read_stars(value) is not None for value in values) <= len(values)
        if field == "rating":
            stars = [number for value in values if (number := read_stars(value)) is not None]
            # On a scale of ten, 5 is no praise; among 0s and 1s, 1 is no complaint.
            too_high = sum(5 < number <= 100 for number in stars) > max(1, len(stars) / 10)
            if too_high or (max(stars, default=0) == 1 and (min(stars) < 1 or "-1" in map(str, values))):
                self.layout.remarks.append(f"{name} is not 1 to 5 stars, so it is left out")
                return False
        return True

    def _choose_columns(self) -> None:
        layout = self.layout
        for name in KNOWN:
            if name != "review_id" and name not in _SEVERAL_COLUMNS and (found := self._candidates(name)):
                layout.columns[name] = found[0]
        columns = layout.columns
        # Where the review's own columns say so in their names, a bare "name" or "title" is the product's.
        for bare, beside in (("name", "reviewstext"), ("title", "reviewsummary")):
            if bare in self._plain and beside in self._plain and "product_name" not in self._given:
                columns.setdefault("product_name", self._plain[bare])
                columns.setdefault("product_id", self._plain[bare])
        if columns.get("product_name") == columns.get("product_id") and "product_name" not in self._given:
            columns.pop("product_name", None)
        layout.authors, layout.statuses = self._candidates("author"), self._candidates("status")
        if "label" in columns:
            layout.binary_labels = set(map(word, self._values(columns["label"]))) == {"0", "1"}
        layout.nested = not self._outer.issuperset([*columns.values(), *layout.authors, *layout.statuses])

    def _require_columns(self) -> None:
        columns = self.layout.columns
        if "text" not in columns and "text" not in self._given and not self._is_textless():
            hint = "" if self.layout.typed else ", or give --format lines if each line is a review"
            raise UsageError(
                f"No column looks like the review's text. {self._found()} Name it with --column text=NAME"
                f"{hint}."
            )
        if self._options.need_ids and "product_id" not in columns and not self._options.product:
            raise UsageError(
                f"No column looks like the product. {self._found()} "
                "Name it with --column product_id=NAME, or give all rows one product with --product ID."
            )

    def _is_textless(self) -> bool:
        """Whether the rows are deletions, bare titles or bare ratings, and no column is left to be text."""
        unknown = [name for name in self._names if not field_of(name, self._options.columns)]
        if self.layout.messages or "deleted" in self.layout.columns:
            return not any(" " in str(value).strip() for name in unknown for value in self._values(name))
        return not unknown and not self.layout.columns.keys().isdisjoint(["product_id", "title"])

    def _choose_review_id(self) -> None:
        layout = self.layout
        text = layout.columns.get("text", "")
        for name in self._candidates("review_id"):
            if plain(name) != "reviewid" and "review_id" not in self._given:
                if name == layout.columns.get("product_id") or not self._values(name):
                    continue
                rows = self._all_rows(name) if self._options.need_ids else self._sample
                if reason := why_not_ids((row.get(name), row.get(text)) for row in rows):
                    layout.remarks.append(f"{name} {reason}")
                    continue
            layout.columns = {"review_id": name} | layout.columns
            layout.nested |= name not in self._outer
            return
        if self._options.need_ids:
            layout.remarks.append("review ids are derived")

    def _choose_date_order(self) -> None:
        layout = self.layout
        layout.date_order = self._options.date_order
        if layout.date_order or not (name := layout.columns.get("timestamp")):
            return
        try:
            layout.date_order = find_date_order((row.get(name) for row in self._all_rows(name)), self._size)
        except UsageError:
            if self._options.need_ids:
                raise
            # Scoring and training don't depend on the date, so it isn't worth stopping for.
            del layout.columns["timestamp"]
            layout.remarks.append("dates are left out, as they need --date-order")
        if layout.date_order:
            layout.remarks.append(f"dates start with the {'day' if layout.date_order == 'dmy' else 'month'}")

    def _all_rows(self, name: str) -> Iterable[Row]:
        nested = name not in self._outer or any("." in column for column in self.layout.columns.values())
        return map(flatten, self._rows()) if nested else self._rows()

    def _found(self) -> str:
        if self._names and self._names == [str(place + 1) for place in range(len(self._names))]:
            return f"It has no header, so its columns are named 1 to {len(self._names)}."
        more = ", ..." if len(self._names) > _NAMES_SHOWN else ""
        return f"Its columns are {', '.join(repr(name[:60]) for name in self._names[:_NAMES_SHOWN])}{more}."

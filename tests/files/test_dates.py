from datetime import UTC, date, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from reviewpulse.errors import UsageError


def dated(*cells):
    return "product;text;date\n" + "".join(f"p;Good;{cell}\n" for cell in cells)


def moments(rows):
    return [f"{datetime.fromtimestamp(row.timestamp / 1000, UTC):%Y-%m-%d %H:%M}" for row in rows]


@pytest.mark.parametrize(
    "cell",
    [
        *("2025-03-14", "2025/3/14", "20250314", "14.03.2025", "3/14/25", "03 14, 2025", "14-Mar-25"),
        *("14th March 2025", "Friday, March 14, 2025", "Reviewed in Canada on March 14, 2025", "45730"),
        *("1741910400", "1741910400.0", "1741910400000", "1741910400000000", "3/14/2025 12:00 AM"),
    ],
)
def test_days(read, cell):
    assert moments(read(dated(cell))) == ["2025-03-14 00:00"]


@pytest.mark.parametrize(
    "cell",
    [
        *(
            "2025-03-14 18:00:00",
            "2025-03-14 18:00:00 UTC",
            "2025-03-14T18:00:00.123Z",
            "2025-03-14T19:00+01",
        ),
        *("2025-03-14 13:00:00 -0500", "2025-03-14 14:00:00 EDT", "3/14/2025 6:00 PM", "14/03/2025 18:00"),
        *(
            "Fri, 14 Mar 2025 18:00:00 GMT",
            "March 14, 2025 at 6:00\u202fp.m.",
            "45730,75",
            "2025/03/14 18:00",
        ),
        *("Fri Mar 14 2025 23:30:00 GMT+0530 (India Standard Time)", "Fri Mar 14 18:00:00 +0000 2025"),
    ],
)
def test_times(read, cell):
    assert moments(read(dated(cell))) == ["2025-03-14 18:00"]


@pytest.mark.parametrize("cell", ["", " ", "NULL", "n/a", "0", "0000-00-00 00:00:00"])
def test_undated(read, cell):
    assert read(dated(cell))[0].timestamp is None


@pytest.mark.parametrize(
    "cell",
    [
        *("yesterday", "2 days ago", "2025", "March 2025", "18:00", "31/02/2025", "1.74191E+12", "-5"),
        *("2999-01-01", "1950-01-01", "2025-03-14 18:00 IST", "2025-03-14 25:00", "9" * 400),
    ],
)
def test_refused(read, cell):
    assert read(dated(cell))[0].reason.startswith("timestamp ")


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    days=st.lists(st.dates(date(1995, 1, 1), date(2025, 12, 31)), max_size=5),
    form=st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m-%d-%Y %H:%M"]),
)
def test_one_telling_date_decides_for_the_whole_file(read, days, form):
    days = [*days, date(2025, 3, 14)]
    assert moments(read(dated(*(day.strftime(form) for day in days)))) == [f"{day} 00:00" for day in days]


def test_the_telling_date_may_be_far_down(read):
    assert moments(read(dated(*["01/02/2025"] * 3000, "13/02/2025")))[0] == "2025-02-01 00:00"


def test_an_ambiguous_file_is_asked_about(read):
    content = dated("01/02/2025", "03/03/2025")
    with pytest.raises(UsageError, match=r"01/02/2025.*--date-order"):
        read(content)
    assert moments(read(content, date_order="dmy"))[0] == "2025-02-01 00:00"
    assert moments(read(content, date_order="mdy"))[0] == "2025-01-02 00:00"
    assert read(content, need_ids=False)[0].timestamp is None


def test_a_file_with_both_orders_is_not_guessed_row_by_row(read):
    content = dated("13/02/2025", "02/14/2025", "01/02/2025")
    with pytest.raises(UsageError, match="both 13/02/2025 and 02/14/2025"):
        read(content)
    assert read(content, date_order="dmy")[1].reason == "timestamp is not a day of the calendar"


def test_an_ambiguous_date_after_many_plain_ones_is_refused(read):
    assert "--date-order" in read(dated(*["2025-03-14"] * 1500, "01/02/2025"))[-1].reason

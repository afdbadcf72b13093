import json

import pytest


def ids(rows):
    return [row.review_id for row in rows]


def with_ids(values, column="id"):
    return f"{column},product,text\n" + "".join(f"{value},p,Text {n}\n" for n, value in enumerate(values))


@pytest.mark.parametrize("values", [["a1", "b2"], ["5012", "7733", "9100"], ["88123456"]])
def test_an_id_column_is_used_if_its_values_fit(read, values):
    assert ids(read(with_ids(values))) == values


@pytest.mark.parametrize(
    "values",
    [
        [1, 2, 3],
        [0],
        [3, 1, 4, 2],
        [101, 102, 104],
        [*range(1, 3000, 3), *range(2, 3000, 3), *range(3, 3000, 3)],
        ["a", "b", "a"],
        [*(f"r{n}" for n in range(3000)), "r0"],
        ["ann@example.com", "bo@example.com"],
    ],
    ids=lambda values: str(values)[:20],
)
def test_counters_repeats_and_addresses_are_not_ids(read, values):
    assert ids(read(with_ids(values))) == ids(read(with_ids(values, "other")))


def test_a_row_given_twice_does_not_discredit_the_column(read):
    assert ids(read("id,product,text\na,p,Good\nb,p,Bad\na,p,Good\n")) == ["a", "b", "a"]


def test_review_id_and_a_named_column_are_trusted(read):
    assert ids(read(with_ids([1, 2, 1], "Review ID"))) == ["1", "2", "1"]
    assert ids(read(with_ids([1, 2, 1]), columns={"review_id": "id"})) == ["1", "2", "1"]


def test_an_edit_stays_one_review_given_author_and_exact_time(read):
    header = "product,email,date,text\n"
    [first] = ids(read(header + "p,ann@example.com,2025-03-14 10:00:00,Good\n"))
    edited, *others = ids(
        read(
            header + "p,Ann@example.com,2025-03-14T11:00:00+01:00,Broke after all\n"
            "p,bo@example.com,2025-03-14 10:00:00,Good\n"
            "q,ann@example.com,2025-03-14 10:00:00,Good\n"
            "p,ann@example.com,2025-03-14 10:00:01,Good\n"
        )
    )
    assert edited == first
    assert len({first, *others}) == 4


@pytest.mark.parametrize("who_and_when", [",2025-03-14", "Ann,2025-03-14", "Anonymous,2025-03-14 10:00"])
def test_equal_rows_count_twice_and_an_overlap_adds_only_what_is_new(read, who_and_when):
    def export(*texts):
        return ids(read("product,author,date,text\n" + "".join(f"p,{who_and_when},{t}\n" for t in texts)))

    week_one = export("Great", "Poor", "Great")
    week_two = export("New", "Great", "Great", "Poor")
    assert len(set(week_one)) == 3
    assert set(week_two) - set(week_one) == {week_two[0]}


def test_the_same_review_has_one_id_in_any_format(read):
    as_csv = read('Date;Review;SKU\r\n14.03.2025;"Caf\u00e9\r\nstyle ";7\r\n'.encode("utf-16"))
    as_json = read(json.dumps([{"sku": 7, "text": "Cafe\u0301\nstyle", "date": 1741910400}]), "reviews.json")
    assert ids(as_csv) == ids(as_json)


def test_derived_ids_never_change_between_releases(read):
    rows = read("product,author,date,text\np,Ann,2025-03-14 10:00,Good\np,,,Good\np,,,Good\n")
    assert ids(rows) == ["98f6170d99e9f9573c82", "849c87e380931c0cda59", "849c87e380931c0cda59-2"]

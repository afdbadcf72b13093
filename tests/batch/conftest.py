"""One untidy set of files, prepared once on a local master."""

import gzip
import json
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.batch.made_up import amazon_tsv, made_up, write_csv, write_jsonl
from tests.stack import Cli


@pytest.fixture(scope="session")
def untidy(tmp_path_factory):
    """A folder with a file in each format. `kept` are the reviews that belong in shards, by id."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    folder, reviews = tmp_path_factory.mktemp("untidy"), made_up(2000, noise=0.3)
    reviews[0]["text"] = '"Open quote, 12" pan. ' + reviews[0]["text"]
    reviews[500]["text"] += '\nA second line, "quoted".'
    (folder / "a.tsv.gz").write_bytes(gzip.compress((amazon_tsv(reviews[:500]) + "cut\tshort\n").encode()))
    write_csv(folder / "b.csv", reviews[500:1000])
    pq.write_table(pa.Table.from_pylist(reviews[1000:1500]), folder / "c.parquet")

    def other(name, **changes):
        return reviews[9] | {"review_id": name, "text": f"Just {name}"} | changes

    edited, copy = (
        reviews[1] | {"text": "I changed my mind"},
        reviews[2] | {"review_id": "copy", "product_id": "q"},
    )
    kept = [edited, copy, other("unrated", rating=None), other("one", text="Fine"), other("two", text="Fine")]
    dropped = [
        reviews[3] | {"rating": 3},
        reviews[4] | {"deleted": True},
        other("silent", text="", title=""),
        other("unlabelled", rating=None, category=None),
        other("refused", timestamp="no date at all"),
    ]
    write_jsonl(folder / "d.jsonl", [*reviews[1500:], reviews[5], *kept, *dropped])
    return SimpleNamespace(folder=folder, kept={r["review_id"]: r for r in [reviews[0], *reviews[5:], *kept]})


@pytest.fixture(scope="session")
def prepared(untidy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prepared")
    with closing(Cli(folder)) as cli:
        result = cli("prepare", untidy.folder, "--out", "shards", "--shards", 3, check=False)
    assert result.returncode == 3, result.stderr
    return SimpleNamespace(folder=folder / "shards", summary=json.loads(result.stdout), stderr=result.stderr)

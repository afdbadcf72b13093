"""`train naive-bayes`, `train dense` and `train boundary-forest`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from batch.commands.flags import Data
from batch.fast.commands import Base, Out
from reviewpulse.errors import UsageError, require_extra
from reviewpulse.files import ReadOptions
from reviewpulse.files.flags import with_read_options

if TYPE_CHECKING:
    from models.manifest import Part

app = typer.Typer()


@app.command("naive-bayes")
@with_read_options(need_ids=False)
def naive_bayes(
    data: Data,
    reading: ReadOptions,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Where to save the bundle.")] = None,
    target: Annotated[
        str,
        typer.Option(metavar="LABEL", help="sentiment, topic, or any column, whose values become topics."),
    ] = "sentiment",
    ngram: Annotated[int, typer.Option(min=1, max=2, help="1 counts tokens, and 2 only adjacent pairs.")] = 1,
    drop_punctuation: Annotated[bool, typer.Option("--drop-punctuation", help="Leave it out.")] = False,
    drop_stop_words: Annotated[
        bool, typer.Option("--drop-stop-words", help="scikit-learn's English list.")
    ] = False,
    tf_idf: Annotated[bool, typer.Option("--tf-idf", help="Weigh the counts by TF-IDF.")] = False,
    test: Annotated[list[str] | None, typer.Option(metavar="DATA", help="Reviews to measure it on.")] = None,
    table: Annotated[
        bool, typer.Option("--table", help="Save nothing, and print the accuracy of all 20 variants.")
    ] = False,
    base: Base = "fast",
) -> None:
    """Multinomial naive Bayes, for sentiment or any other label."""
    require_extra("train", "sklearn")
    from dataclasses import replace

    from batch.published import bayes
    from batch.shards import is_prepared, read_split, split_paths
    from batch.tables import review_tables
    from reviewpulse import terminal
    from reviewpulse.files.tally import Tally

    variant = bayes.Variant(ngram, drop_punctuation, drop_stop_words, tf_idf)
    if table == bool(out) or (table and variant != bayes.Variant()):
        raise UsageError("Give either --out DIR, to save one variant, or --table, to compare them all.")
    if out:
        _check(out, base)
    if target not in ("sentiment", "topic"):
        reading = replace(reading, columns={**reading.columns, "category": target})
    tally = Tally()
    test = test or split_paths(list(filter(is_prepared, data)), "test")
    tested = (
        bayes.Examples.read(review_tables(tally.reviews(read_split(test, "test", reading)))) if test else None
    )
    tables = review_tables(tally.reviews(read_split(data, "train", reading)))
    if out:
        role = "sentiment" if target == "sentiment" else "topic"
        _save(
            out,
            role,
            bayes.train_bayes(bayes.Examples.read(tables), tested, role, variant, _names(data)),
            base,
        )
    else:
        train, tested = (bayes.Examples.read(tables), tested) if tested else bayes.hold_out(list(tables))
        rows = list(bayes.table_rows(train, tested))
        print(terminal.table(["task", "n-gram", *bayes.TABLE_COLUMNS], rows, "<>>>>>>"))
    tally.finish()


@app.command()
def dense(
    data: Annotated[str, typer.Argument(metavar="DIR", help="What `prepare` wrote, locally or on S3.")],
    out: Out,
    epochs: Annotated[float, typer.Option(min=0, help="Reviews to draw, as a multiple of all.")] = 2,
    batch_size: Annotated[int, typer.Option(min=2, help="Half good reviews, half bad.")] = 128,
    hidden: Annotated[tuple[int, int], typer.Option(metavar="N N", help="The hidden layers' sizes.")] = (
        2000,
        150,
    ),
    precision: Annotated[
        Literal["auto", "float32", "mixed_bfloat16"], typer.Option(help="auto is mixed on a GPU.")
    ] = "auto",
    checkpoint: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Saved to, and resumed from. [default: OUT.checkpoint]"),
    ] = None,
    checkpoint_seconds: Annotated[float, typer.Option(min=0, help="The time between checkpoints.")] = 300,
    base: Base = "fast",
) -> None:
    """A bag of words into a dense network, for sentiment. Run it again to resume."""
    require_extra("train", "keras")
    import os

    from batch.shards import Prepared

    if min(hidden) < 1:
        raise UsageError("Each of the --hidden sizes must be 1 or more.")
    _check(out, base)
    prepared = Prepared(data)
    checkpoint = checkpoint or Path(f"{out.resolve()}.checkpoint")
    if checkpoint.resolve().is_relative_to(out.resolve()):
        raise UsageError("A bundle's folder holds nothing else, so --checkpoint must be outside --out.")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    # Otherwise each step gets its large buffers from the kernel afresh, which takes longer than using them.
    os.environ.setdefault("TF_CPU_ALLOCATOR_USE_BFC", "true")
    from batch.published.dense import Recipe, train_dense

    part = train_dense(
        prepared, Recipe(*hidden, epochs, batch_size, precision), checkpoint, checkpoint_seconds
    )
    _save(out, "sentiment", part, base)
    checkpoint.unlink(missing_ok=True)


@app.command("boundary-forest")
def boundary_forest(
    data: Annotated[
        list[Path],
        typer.Argument(metavar="DATA", help="Brown's word/tag files, a folder of them, or a tar archive."),
    ],
    out: Out,
    folds: Annotated[int, typer.Option(min=2, max=100, help="Stratified folds to measure it in.")] = 5,
    test: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Paragraphs with sentence spans to measure it on."),
    ] = None,
    base: Base = "fast",
) -> None:
    """A random forest over four features of each token, for sentence boundaries."""
    require_extra("train", "sklearn")
    from batch.fast.boundaries import boundary_f1
    from batch.fast.labelled import Paragraph, read_records
    from batch.published.forest import read_tagged, train_forest
    from models.parts.forest import ForestSplitter

    _check(out, base)
    paragraphs = read_records(test or (), Paragraph)
    part = train_forest(read_tagged(data), folds, _names(data))
    if paragraphs:
        part.training.metrics["boundary_f1_on_test"] = round(boundary_f1(ForestSplitter(part), paragraphs), 5)
    _save(out, "boundaries", part, base)


def _names(paths: list[str] | list[Path]) -> list[str]:
    return [Path(path).name for path in paths]


def _check(out: Path, base: str) -> None:
    """Whatever would stop the saving should stop the training."""
    from models.bundle import check_destination, read_bundle

    check_destination(out)
    read_bundle(base)


def _save(out: Path, role: str, part: "Part", base: str) -> None:
    from models.bundle import write_bundle

    print(json.dumps({"model": write_bundle(out, {role: part}, base), **part.training.metrics}))

"""A report as people read it in a terminal."""

from collections.abc import Mapping, Sequence

from reviewpulse.store.figures import Figures, Split
from reviewpulse.store.quotes import Quote
from reviewpulse.store.reader import Order, Product
from reviewpulse.store.report import Report
from reviewpulse.terminal import printable, table


def ranking_text(report: Report, order: Order, limit: int) -> str:
    if not report.shop.reviews:
        hint = "Publish some and run consume." if report.window == "all" else "Try --window all, or --as-of."
        return "\n\n".join([f"No reviews {_period(report)}. {hint}", *_warnings(report)])
    named = any(product.name for product in report.products)
    rows = [
        [product.product_id, *[printable(product.name or "", 40)] * named, *_cells(product.figures)]
        for product in report.products
    ]
    header = [
        "Product",
        *["Name"] * named,
        "Rate",
        "95% range",
        "Positive",
        "Negative",
        "Unscored",
        "Main complaint",
    ]
    footer = f"{order.capitalize()} first, by the {'low' if order == 'best' else 'high'} end of the range."
    if limit == len(rows):
        footer += " --limit 0 lists every product."
    return "\n\n".join(
        [
            f"The shop, {_period(report)}: {_summary(report.shop)}",
            table(header, rows, "<" * (1 + named) + ">>>>><"),
            footer,
            *_warnings(report),
        ]
    )


def product_text(report: Report, product: Product, quotes: Sequence[Quote]) -> str:
    figures, sentences = product.figures, product.figures.sentences
    title = printable(f"{product.name} ({product.product_id})" if product.name else product.product_id)
    if not figures.reviews:
        return "\n\n".join([f"{title} has no reviews {_period(report)}.", *_warnings(report)])
    lines = [
        f"{title}, {_period(report)}: {_summary(figures)}",
        f"Sentences: {sentences.positive:,} positive, {sentences.negative:,} negative, "
        f"{sentences.neutral:,} neutral.",
    ]
    if figures.mean_stars:
        lines.append(f"Mean stars: {figures.mean_stars:.1f}.")
    parts = ["\n".join(lines)]
    if figures.aspects:
        complaints = {quote.aspect: quote.text for quote in reversed(quotes) if quote.sentiment == "negative"}
        rows = [
            [*row, printable(complaints.get(row[0], ""), 70) if figures.aspects[row[0]].negative else ""]
            for row in _split_rows(figures.aspects)
        ]
        parts.append(table(["Aspect", "Praise", "Complaints", "A recent complaint"], rows, "<>><"))
    if figures.topics:
        parts.append(table(["Topic", "Positive", "Negative"], _split_rows(figures.topics), "<>>"))
    return "\n\n".join([*parts, *_warnings(report)])


def _period(report: Report) -> str:
    return f"{'up to' if report.window == 'all' else f'in the {report.window} ending'} {report.as_of}"


def _summary(figures: Figures) -> str:
    counts = f"{figures.positive:,} positive, {figures.negative:,} negative, {figures.unscored:,} unscored"
    rate, interval = _cells(figures)[:2]
    return f"{rate} positive (95% range {interval}); {counts}." if figures.interval else f"{counts}."


def _cells(figures: Figures) -> list[str]:
    low, high = figures.bounds
    rate = (
        ["-", "-"]
        if figures.positive_rate is None
        else [f"{figures.positive_rate:.0%}", f"{low * 100:.0f}-{high:.0%}"]
    )
    # An aspect that draws more praise than blame is not what is wrong.
    blamed = {name: own.negative for name, own in figures.aspects.items() if own.negative > own.positive}
    complaint = max(blamed, key=blamed.__getitem__, default=None)
    return [
        *rate,
        *(f"{count:,}" for count in (figures.positive, figures.negative, figures.unscored)),
        f"{complaint} ({blamed[complaint]:,})" if complaint else "",
    ]


def _split_rows(splits: Mapping[str, Split]) -> list[list[str]]:
    ordered = sorted(splits.items(), key=lambda item: (-item[1].negative, -item[1].positive, item[0]))
    return [[name, f"{own.positive:,}", f"{own.negative:,}"] for name, own in ordered]


def _warnings(report: Report) -> list[str]:
    warnings = []
    if report.incomplete_before:
        warnings.append(
            "The counts are incomplete: Kafka no longer held some records. They are whole for what was "
            f"published from {report.incomplete_before:%Y-%m-%d %H:%M:%S} UTC on."
        )
    if report.lag:
        warnings.append(f"Records still to be counted: about {report.lag:,}.")
    if report.dead_letters:
        warnings.append(
            f"Records that were not valid reviews: {report.dead_letters:,}. See: reviewpulse dead-letters"
        )
    if report.mixed_models:
        shares = ", ".join(f"{model} ({count:,})" for model, count in sorted(report.shop.models.items()))
        cure = "A rescore is under way." if report.rescoring else "See: reviewpulse rescore"
        warnings.append(f"The counts mix models: {printable(shares)}. That alone can move a rate. {cure}")
    return warnings

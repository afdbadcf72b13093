"""Measures that add up batch by batch, so that memory doesn't grow with the data."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.scores import POSITIVE, UNSCORED

CALIBRATION_BINS = 10


class Confusion:
    """Counts of (true, predicted) pairs of small whole numbers."""

    def __init__(self) -> None:
        self.counts: Counter[tuple[int, int]] = Counter()

    def add(self, true: NDArray[Any], predicted: NDArray[Any]) -> None:
        self.counts.update(zip(true.astype(int).tolist(), predicted.astype(int).tolist(), strict=True))

    def summary(self, positive: int | None = None) -> dict[str, float]:
        """Means are over the classes that truly occur. `f1` is that of the class `positive`."""
        true, predicted = Counter[int](), Counter[int]()
        for (row, column), count in self.counts.items():
            true[row] += count
            predicted[column] += count
        if not true:
            return {}
        right = {label: self.counts[label, label] for label in true}
        f1 = {label: 2 * right[label] / (true[label] + predicted[label]) for label in true}
        measures = {
            "accuracy": sum(right.values()) / true.total(),
            "balanced_accuracy": sum(right[label] / true[label] for label in true) / len(true),
            "macro_f1": sum(f1.values()) / len(f1),
        }
        if positive in f1:
            measures["f1"] = f1[positive]
        return {"reviews": true.total()} | {name: round(value, 5) for name, value in measures.items()}


class Calibration:
    def __init__(self) -> None:
        self._sums = np.zeros((4, CALIBRATION_BINS))

    def add(self, true: NDArray[Any], probabilities: NDArray[np.float32]) -> None:
        bins = np.minimum(probabilities * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
        for row, weights in enumerate((None, probabilities, true, (probabilities - true) ** 2)):
            self._sums[row] += np.bincount(bins, weights, CALIBRATION_BINS)

    def summary(self) -> dict[str, Any] | None:
        """`error` is the mean gap between a bin's probability and its share of positives, by its size."""
        sizes, predicted, observed, squares = self._sums
        if not sizes.any():
            return None
        bins = [
            {"reviews": int(size), "predicted": round(mean / size, 5), "observed": round(share / size, 5)}
            for size, mean, share in self._sums[:3].T.tolist()
            if size
        ]
        error, brier = np.abs(predicted - observed).sum() / sizes.sum(), squares.sum() / sizes.sum()
        return {"error": round(float(error), 5), "brier": round(float(brier), 5), "bins": bins}


class Rates:
    """True and predicted positive rates. As in a report, an unscored review is in no predicted rate."""

    def __init__(self) -> None:
        self._counts: dict[str, NDArray[np.int64]] = {}

    def add(self, products: Any, true: NDArray[Any], predicted: NDArray[np.uint8]) -> None:
        """`products` is an Arrow array, with "" where there is none."""
        encoded = products.dictionary_encode()
        sums = np.zeros((len(encoded.dictionary), 4), np.int64)
        flags = np.ones(len(true), bool), true == POSITIVE, predicted != UNSCORED, predicted == POSITIVE
        np.add.at(sums, encoded.indices.to_numpy(), np.column_stack(flags))
        for product, counts in zip(encoded.dictionary.to_pylist(), sums, strict=True):
            self._counts[product] = self._counts.get(product, 0) + counts

    def summary(self, min_reviews: int) -> dict[str, Any]:
        """`error` is the mean absolute difference over the products with at least `min_reviews`."""
        products = [
            {"product_id": product, **_rates(counts)}
            for product, counts in self._counts.items()
            if product and counts[0] >= min_reviews and counts[2]
        ]
        products.sort(key=lambda row: (-row["error"], row["product_id"]))
        everything = sum(self._counts.values(), np.zeros(4, np.int64))
        return {
            "error": round(sum(row["error"] for row in products) / len(products), 5) if products else None,
            "min_reviews": min_reviews,
            "pooled": _rates(everything) if everything[2] else None,
            "products": products,
        }


def _rates(counts: NDArray[np.int64]) -> dict[str, Any]:
    rated, good, scored, positive = counts.tolist()
    true, predicted = good / rated, positive / scored
    rates = {"true": true, "predicted": predicted, "error": abs(true - predicted)}
    return {"reviews": rated} | {name: round(rate, 5) for name, rate in rates.items()}

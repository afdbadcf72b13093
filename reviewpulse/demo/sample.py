"""The built-in sample: model-written reviews of invented products."""

import tomllib
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from pathlib import Path

import msgspec


def write_sample(path: Path) -> Path:
    """Write the sample as JSON Lines, dated so that its newest review is minutes old."""
    now = datetime.now(UTC).replace(microsecond=0)
    products = tomllib.loads((files(__package__) / "sample.toml").read_text(encoding="utf-8"))["products"]
    rows = [
        {
            "product_id": product["id"],
            "review_id": f"sample-{number}",
            "product_name": product["name"],
            "category": product["category"],
            "timestamp": now - timedelta(days=days_ago),
            "rating": stars,
            "title": title,
            "text": text,
        }
        for product in products
        for number, (days_ago, stars, title, text) in enumerate(product["reviews"], 1)
    ]
    path.write_bytes(msgspec.json.Encoder().encode_lines(rows))
    return path

import pytest

from reviewpulse.files import ReadOptions, read_reviews


@pytest.fixture
def read(tmp_path):
    """`read(content, name, **options)` saves text or bytes as a file, and lists its rows as read."""

    def read(content, name="reviews.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_reviews([str(path)], ReadOptions(**options)))

    return read

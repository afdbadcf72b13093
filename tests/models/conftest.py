import pytest


@pytest.fixture(scope="session")
def model():
    from models.loading import load_model

    return load_model("fast")


@pytest.fixture(scope="session")
def read(model):
    """What `score` would print for one review."""
    from models.output import describe
    from reviewpulse.review import Review

    def read(text, title="", model=model):
        reviews = [Review("", "", text, title)]
        return describe(model, reviews, model.score(reviews))[0]

    return read

"""The one exception tree. The shell prints any of these as a sentence, with no traceback."""

from importlib.util import find_spec


class ReviewPulseError(Exception):
    """Something that the user can act on. The message is a whole sentence and holds no secret."""


class UsageError(ReviewPulseError):
    """A flag, setting or file is wrong."""


class ServiceError(ReviewPulseError):
    """Kafka or Redis can't be reached, refuses us, or is set up in a way that would lose counts."""


class UnavailableError(ServiceError):
    """A service answers but can't do the work just now, so waiting is the cure."""


class StaleError(UnavailableError):
    """Redis lost writes, or the topic or group changed: what a consumer remembers no longer holds."""


class InvalidReviewError(ReviewPulseError):
    """One record or row can't be a review. The message is the reason, as a short clause."""


def require_extra(extra: str, *modules: str) -> None:
    """Stop with the install command unless all of `modules` can be imported."""
    missing = [module for module in modules if find_spec(module) is None]
    if missing:
        raise UsageError(
            f"This needs the '{extra}' extra ({', '.join(missing)} not installed). "
            f"In the project's folder, run: pip install '.[{extra}]'"
        )

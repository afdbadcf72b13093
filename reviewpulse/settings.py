"""Settings: flags win over REVIEWPULSE_* variables, which win over the TOML file."""

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError, field_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict, SettingsError

from reviewpulse.errors import UsageError
from reviewpulse.review import FIELDS
from reviewpulse.windows import DEFAULT_WINDOWS, Window

# Not the usual 9092 and 6379: the defaults must not write to some other Kafka or Redis on this machine.
LOCAL_KAFKA_PORT = 19092
LOCAL_REDIS_PORT = 16379


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="REVIEWPULSE_", env_nested_delimiter="__", env_ignore_empty=True, extra="forbid"
    )

    kafka: str = f"127.0.0.1:{LOCAL_KAFKA_PORT}"
    kafka_options: dict[str, Any] = Field(default={}, repr=False)
    topic: str = "reviews"
    dead_letter_topic: str = ""
    group: str = ""
    fields: Annotated[dict[str, str], NoDecode] = {}
    partitions: int = Field(default=6, ge=1, le=10_000)
    compact: bool = False
    redis: str = Field(default=f"redis://127.0.0.1:{LOCAL_REDIS_PORT}", repr=False)
    prefix: str = "reviewpulse"
    windows: Annotated[tuple[str, ...], NoDecode] = Field(
        default=DEFAULT_WINDOWS, min_length=1, max_length=12
    )
    model: str = "fast"
    token: str = Field(default="", repr=False)
    alert_webhook: str = Field(default="", repr=False, pattern=r"^(https?://\S+)?$")

    def model_post_init(self, _: Any) -> None:
        # Two prefixes that shared a group would each get only some of the partitions.
        self.group = self.group or self.prefix
        self.dead_letter_topic = self.dead_letter_topic or f"{self.topic}.dead-letters"
        if self.dead_letter_topic == self.topic:
            raise UsageError("The dead-letter topic must not be the reviews' own topic.")

    @field_validator("kafka", mode="before")
    @classmethod
    def _brokers(cls, value: Any) -> str:
        brokers = _items(value)
        if not brokers or not all(
            re.fullmatch(r"(\[[0-9a-fA-F:]+\]|[\w.-]+)(:\d{1,5})?", b) for b in brokers
        ):
            raise ValueError("give host:port, or several with commas between them")
        return ",".join(brokers)

    @field_validator("topic", "dead_letter_topic")
    @classmethod
    def _topic_name(cls, value: str) -> str:
        if not re.fullmatch(r"[A-Za-z0-9._-]{0,236}", value):
            raise ValueError("a topic's name has only letters, digits, '.', '_' and '-'")
        return value

    @field_validator("prefix")
    @classmethod
    def _prefix(cls, value: str) -> str:
        if not re.fullmatch(r"[A-Za-z0-9._:-]{1,100}", value):
            raise ValueError("a prefix has only letters, digits, '.', '_', ':' and '-'")
        return value

    @field_validator("windows", mode="before")
    @classmethod
    def _windows(cls, value: Any) -> tuple[str, ...]:
        return tuple(dict.fromkeys(Window.parse(name).name for name in _items(value)))

    @field_validator("fields", mode="before")
    @classmethod
    def _fields(cls, value: Any) -> dict[str, str]:
        mapping = _pairs(value)
        if not all(field in FIELDS and path for field, path in mapping.items()):
            raise ValueError(f"give FIELD=PATH, where FIELD is one of {', '.join(FIELDS)}")
        paths = [mapping.get(field, field) + "." for field in FIELDS]
        if any(one != other and one.startswith(other) for one in paths for other in paths):
            raise ValueError("two paths overlap, and a field can't lie inside another")
        return mapping


def _items(value: Any) -> list[str]:
    """A list, given as one or with commas."""
    joined = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    return [item.strip() for item in joined.split(",") if item.strip()]


def _pairs(value: Any) -> dict[str, str]:
    """A table, given as one or as a list of NAME=VALUE."""
    pairs = value.items() if isinstance(value, dict) else [item.partition("=")[::2] for item in _items(value)]
    return {name.strip(): str(own).strip() for name, own in pairs}


def load_settings(config: Path | None = None, **flags: Any) -> Settings:
    try:
        values: dict[str, Any] = {}
        for source in (_read_file(config), EnvSettingsSource(Settings)(), flags):
            for name, given in source.items():
                # Tables merge, so that a password from the environment joins the options in the file.
                value = _pairs(given) if name == "fields" else given
                both_tables = isinstance(value, dict) and isinstance(values.get(name), dict)
                values[name] = values[name] | value if both_tables else value
        return Settings(**values)
    except SettingsError as error:
        raise UsageError(f"A REVIEWPULSE_ variable is not valid JSON: {error}.") from None
    except ValidationError as error:
        # Only the name and the rule are shown: the value may be a secret.
        problem = error.errors()[0]
        reason = "there is no such setting" if problem["type"] == "extra_forbidden" else problem["msg"]
        raise UsageError(
            f"The setting '{problem['loc'][0]}' is wrong: {reason.removeprefix('Value error, ')}."
        ) from None


def _read_file(config: Path | None) -> dict[str, Any]:
    named = config or os.environ.get("REVIEWPULSE_CONFIG")
    path = Path(named or "reviewpulse.toml")
    if not named and not path.exists():
        return {}
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UsageError(f"Can't read the settings in {path}: {error}.") from None

"""Running `rescore`, which belongs to the consumers, as a child process."""

import json
import os
import subprocess
import sys
from typing import Any

from reviewpulse.local.child import Child
from reviewpulse.settings import Settings


def rescore(settings: Settings, registry: str, archive: str) -> dict[str, Any]:
    """What it printed. It ends with this process, however that does."""
    command = [
        sys.executable,
        "-P",
        "-m",
        "reviewpulse",
        "rescore",
        "--model",
        registry,
        "--archive",
        archive,
    ]
    with Child(command, env=os.environ | _variables(settings), stdout=subprocess.PIPE) as child:
        printed = child.process.communicate()[0]
    try:
        return dict(json.loads(printed))
    except ValueError:
        return {"outcome": "failed"}


def _variables(settings: Settings) -> dict[str, str]:
    """Not flags, which any user of the machine can read: these hold passwords."""
    values = settings.model_dump() | {
        "kafka_options": json.dumps(settings.kafka_options),
        "fields": ",".join(f"{field}={path}" for field, path in settings.fields.items()),
        "windows": ",".join(settings.windows),
        "config": os.devnull,
    }
    return {f"REVIEWPULSE_{name.upper()}": str(value) for name, value in values.items()}

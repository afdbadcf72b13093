"""The model card that every bundle carries, written from its manifest."""

from pathlib import Path

from models.manifest import Manifest


def write_card(path: Path, manifest: Manifest) -> None:
    lines = [
        f"# reviewpulse model {manifest.version}",
        "",
        "Splits English reviews into sentences, and scores sentiment, topic and aspects.",
        "`reviewpulse train` generated this card from `manifest.json`.",
    ]
    for role, entry in manifest.parts.items():
        training = entry.training
        lines += ["", f"## {role.capitalize()}", "", f"Kind `{entry.kind}`. {training.method}".rstrip()]
        if entry.labels:
            lines += ["", f"Labels: {', '.join(map(_plain, entry.labels))}."]
        if training.data:
            lines += ["", "Learned from:", "", *(f"- {_plain(source)}" for source in training.data)]
        if training.metrics:
            lines += ["", "| measure | value |", "|---|---|"]
            lines += [f"| {_plain(name)} | {value:g} |" for name, value in training.metrics.items()]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _plain(text: str) -> str:
    """Labels and file names are the user's text, and must not turn into markup."""
    return "".join(f"\\{c}" if c in "\\<>[]|`*" else c for c in " ".join(text.split()))

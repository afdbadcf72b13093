"""`train accurate`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from batch.fast.commands import Base, Credits, Dev, Out, begin, file_names, finish, read_training
from reviewpulse.errors import require_extra
from reviewpulse.files import ReadOptions
from reviewpulse.files.flags import Files, with_read_options

app = typer.Typer()


@app.command()
@with_read_options(need_ids=False)
def accurate(
    files: Files,
    out: Out,
    reading: ReadOptions,
    dev: Dev = None,
    encoder: Annotated[
        str, typer.Option(metavar="NAME|DIR", help="A BERT on the Hugging Face hub, or in a folder.")
    ] = "intfloat/e5-small-v2",
    examples: Annotated[int, typer.Option(min=0, help="The most reviews to fine-tune on.")] = 80_000,
    share: Annotated[
        float, typer.Option(min=0.01, max=1, help="How many of the reviews the encoder is asked about.")
    ] = 0.25,
    bfloat16: Annotated[
        bool, typer.Option("--bfloat16", help="Fine-tune quicker, if the GPU or processor has bfloat16.")
    ] = False,
    keep_encoder: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save the encoder here as it learns, for --encoder.")
    ] = None,
    base: Base = "fast",
    credits: Credits = None,
) -> None:
    """The base model, and a fine-tuned encoder for the reviews that it is unsure of."""
    require_extra("train", "keras", "sklearn", "onnx", "onnxruntime", "huggingface_hub")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    from batch.accurate.encoder import load_encoder
    from batch.accurate.recipe import train_accurate
    from models.loading import load_model

    lines = begin(out, base, credits)
    learner = load_encoder(encoder)

    def keep() -> None:
        if keep_encoder:
            learner.save(keep_encoder)

    reviews, held_out, tally = read_training(files, dev, reading)
    data = [*file_names(files), learner.config.pretrained]
    precision = "bfloat16" if bfloat16 else "float32"
    part = train_accurate(
        reviews, held_out, load_model(base), learner, examples, share, precision, keep, data
    )
    if "encoder" in lines:
        lines["sentiment"] = [*lines.get("sentiment", ()), *lines["encoder"]]
    finish(out, {"sentiment": part}, base, lines)
    tally.finish()

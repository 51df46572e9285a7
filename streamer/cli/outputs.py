"""Files that commands write."""

import os
from pathlib import Path

import click


def output_path(context: click.Context, parameter: click.Parameter, value: str | None) -> Path | None:
    """Finds out before the work, not after it, that its result cannot be written or would replace its input."""
    if value is None:
        return None
    path = Path(value)
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise click.BadParameter(f"{value} is a folder" if path.is_dir() else f"cannot write in {folder}")
    inputs = [context.params.get("model"), context.params.get("file"), *context.params.get("data", ())]
    if path.exists() and any(name and Path(name).exists() and path.samefile(name) for name in inputs):
        raise click.BadParameter(f"{value} is also an input, and would be lost")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def picture_path(context: click.Context, parameter: click.Parameter, value: str | None) -> Path | None:
    if value is not None and Path(value).suffix.lower() not in (".svg", ".png", ".pdf"):
        raise click.BadParameter(f"{value} must end in .svg, .png or .pdf")
    return output_path(context, parameter, value)

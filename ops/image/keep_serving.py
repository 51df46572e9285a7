"""Removes from the image's environment what only train, evaluate, explain and embed use."""

import pkgutil
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import psutil
import rdkit
import scipy

TRAINING = ("scikit-learn", "joblib", "cloudpickle", "tqdm", "narwhals", "networkx")
REPORTS = ("jinja2", "markupsafe", "matplotlib", "contourpy", "cycler", "fonttools", "kiwisolver", "pillow")
UNDER_REPORTS = ("pyparsing", "python-dateutil", "tzdata")


def import_serving() -> None:
    """All that a record can reach, though much of it is imported only for a large graph or a rare format."""
    for package in ("formats", "spectral", "depth", "pipeline", "service"):
        for module in pkgutil.iter_modules(import_module(f"streamer.{package}").__path__):
            if module.name != "estimator":
                import_module(f"streamer.{package}.{module.name}")
    import_module("streamer.model.storage")
    import_module("streamer.model.euclidean")


def remove_unloaded() -> None:
    for module in pkgutil.iter_modules(scipy.__path__):
        if module.ispkg and f"scipy.{module.name}" not in sys.modules:
            shutil.rmtree(Path(scipy.__path__[0], module.name))
    mapped = {Path(region.path) for region in psutil.Process().memory_maps()}
    for library in Path(rdkit.__path__[0]).parent.glob("rdkit*/**/*.so*"):
        if library.resolve() not in mapped:
            library.unlink()


subprocess.run([sys.executable, "-Bm", "pip", "uninstall", "--yes", *TRAINING, *REPORTS, *UNDER_REPORTS], check=True)
import_serving()
remove_unloaded()

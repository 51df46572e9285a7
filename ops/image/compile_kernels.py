"""Fills numba's cache, and Python's for the modules that the service loads, so that a container is ready in seconds."""

import streamer.cli.serve
import streamer.pipeline.worker
import streamer.service.daemon  # noqa: F401
from streamer.model.demo import demo_model_path
from streamer.model.storage import load_model
from streamer.pipeline.answers import Answerer

Answerer(load_model(demo_model_path())).warm()

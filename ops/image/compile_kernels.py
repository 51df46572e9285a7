"""Fills numba's cache while the image is built, so that a container is ready in seconds."""

from streamer.model.demo import demo_model_path
from streamer.model.storage import load_model
from streamer.pipeline.answers import Answerer

Answerer(load_model(demo_model_path())).warm()

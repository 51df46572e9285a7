"""Bytes in, result bytes out, and the worker processes that do it."""

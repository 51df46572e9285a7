"""Preparation, features, training, scoring and the stored file."""

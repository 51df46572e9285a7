"""The ways to compute distances, as results name them."""

METHODS = ("exact", "sampled", "chebyshev")

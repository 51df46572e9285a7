"""Depth-based representations and the matching kernel on them."""

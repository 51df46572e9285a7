"""Bytes and files to graphs: one reader a format, for the topic and the command line alike."""

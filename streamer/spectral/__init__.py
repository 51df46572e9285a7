"""The family of graph spectral distances (FGSD) and their histograms."""

"""A Corpus to DataFrames."""

"""Compiler statistics: collect, read, average and compare."""

"""SPIR-V words as one columnar instruction table; grammar, types and reflection."""

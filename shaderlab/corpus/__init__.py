"""Files to a Corpus: folders, sources, archives, embedded modules and pipeline grouping."""

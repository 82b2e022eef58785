"""From names to sources: paths, globs, archives and URLs."""

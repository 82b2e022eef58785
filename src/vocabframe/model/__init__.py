"""A model's folder: its configs, its chat templates and the rows of its weights."""

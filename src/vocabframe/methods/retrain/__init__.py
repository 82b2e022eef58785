"""New entries of any family for a pipeline: a model's own (`retrain`), or a stock one."""

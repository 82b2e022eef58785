"""Files on disk: our Parquet, the check that no output harms anything, and safe writing."""

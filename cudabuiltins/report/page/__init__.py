"""The page of `run --format html`, which steps through a pipeline."""

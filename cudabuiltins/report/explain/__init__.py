"""The pages of `explain`."""

"""The language server: a view of what `check`, `emit` and `run` make of the text in an editor."""

"""Builds and loads the compiled engine, which is made of the packages `core` and `checks`."""

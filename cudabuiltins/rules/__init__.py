"""The rules: one to a file in `catalog/`, each with its manual page, and the engine that applies them."""

"""The rules: one to a file in `static/`, each with its manual page, and the engine that applies them."""

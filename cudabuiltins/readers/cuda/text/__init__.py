"""C++ as plain text: its comments and strings, its directives, and the operations written in it."""

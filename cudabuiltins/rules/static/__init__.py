"""One rule a file. The file's name is the rule's, and the function's docstring is its manual page."""

"""Names the cause of what the checks find, in plain Python, and has the rules word it."""

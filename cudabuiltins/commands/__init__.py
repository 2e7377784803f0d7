"""Each command from start to end, apart from its options and its output."""

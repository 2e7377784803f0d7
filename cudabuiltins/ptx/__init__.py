"""PTX text to a syntax tree, and an instruction to its form in the catalog."""

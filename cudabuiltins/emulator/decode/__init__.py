"""PTX syntax to typed operations, once for each kernel. It never sees a value."""

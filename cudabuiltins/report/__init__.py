"""Results as terminal views, concise lines and JSON."""

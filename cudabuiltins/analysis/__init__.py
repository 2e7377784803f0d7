"""One file's verdict, as a worker reaches it, and the cache that keeps it."""

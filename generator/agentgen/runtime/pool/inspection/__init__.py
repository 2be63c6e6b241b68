"""`pool list`, `logs`, `diff` and `clean`: looking into runs, and clearing up after them."""

"""Reading users' files, and a live cluster as if it were one. What is skipped is logged as a warning."""

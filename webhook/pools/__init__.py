"""Node pools as the running processes see them."""

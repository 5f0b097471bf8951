"""Why nodes were left, and what would remove them."""

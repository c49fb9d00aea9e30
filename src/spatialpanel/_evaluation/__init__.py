"""Score panels on cells that had no part in choosing them."""

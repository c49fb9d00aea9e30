"""A design from start to end, on arrays: plan it, run it, explain it."""

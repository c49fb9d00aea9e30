"""Measures of a panel. Arrays in, numbers out."""

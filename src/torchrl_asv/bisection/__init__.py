"""Bisection over a function that compares two commits. Pure: it builds and runs nothing itself."""

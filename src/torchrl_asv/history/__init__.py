"""Stored results: asv's own files, written whole, under a lock, on a git branch of their own."""

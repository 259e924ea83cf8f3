"""Filling a history: which commits and cases it measures, confirming a step, and clusters."""

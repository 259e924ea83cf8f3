"""The studies behind docs/measurements.md. `ci/study.py` has their table, and runs them."""

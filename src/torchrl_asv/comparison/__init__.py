"""Two commits side by side: their Builds, the measuring, and the rows of the report."""

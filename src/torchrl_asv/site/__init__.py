"""From stored results to the published tree: our entry page, and asv's charts behind it."""

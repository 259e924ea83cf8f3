"""From the source of two commits to the functions that differ, and what each difference reaches."""

"""The suite as the driver sees it: its cases, and which of them a command means."""

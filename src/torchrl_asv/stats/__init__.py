"""From samples to a verdict. Pure: nothing here reads a clock, a file or a process."""

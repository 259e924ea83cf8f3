"""What the benchmark modules share: builders, the device, and differences between releases."""

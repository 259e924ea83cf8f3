"""The `extended` set: today's TorchRL workloads, and what one time at one size cannot show."""

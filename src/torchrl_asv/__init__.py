"""Airspeed Velocity benchmarks for TorchRL."""

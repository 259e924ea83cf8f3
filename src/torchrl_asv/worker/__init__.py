"""The side of a measurement that runs in the benchmark environment.

It is imported there under another name, away from the rest of torchrl_asv, so its imports are
relative and stay inside this folder.
"""

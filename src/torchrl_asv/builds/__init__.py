"""From a revision to a Build: one TorchRL commit and its tensordict, cached and immutable."""

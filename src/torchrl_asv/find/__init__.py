"""`asv find` on real Builds: the search over TorchRL's commits, and on into tensordict's."""

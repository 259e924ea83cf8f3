"""`torchrl-asv calibrate`: what `asv continuous` can resolve on this machine."""

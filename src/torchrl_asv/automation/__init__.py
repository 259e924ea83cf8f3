"""What the workflows need: shards, their merge, and the comment on a pull request."""

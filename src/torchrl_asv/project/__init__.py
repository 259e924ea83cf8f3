"""What a command works in: the settings, the config, the environment and the folders in .asv."""

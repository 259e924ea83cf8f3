"""From a Build and a case to samples."""

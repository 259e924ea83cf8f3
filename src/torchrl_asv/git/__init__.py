"""Repositories, their commits and remotes, and what the revisions that users type mean."""

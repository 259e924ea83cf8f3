"""One module for each thing that a user asks for. The doors hand each a request."""

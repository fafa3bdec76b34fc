"""Times work on tensors that stay on the server."""

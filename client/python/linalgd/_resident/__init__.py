"""Where a client's handles live, and how they end.

replicas  elects the replica that holds them
releaser  releases what the client drops, on a thread of its own
"""

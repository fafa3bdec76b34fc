"""Where a client's handles live, and how they end.

replicas  elects the replica that holds them
store     leads a call to its handles, and makes handles of what it keeps
releaser  releases what the client drops, on a thread of its own
"""

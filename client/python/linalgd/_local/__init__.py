"""Calls through memory that is shared with a server on the same host.

memory   a sealed memfd, mapped; the arrays of empty()
lease    the exchange on --local-socket that shares one such buffer, and carries its calls
packets  what such a call and its answer look like
owner    the connection to the replica that owns the socket
pool     the buffers through which plain arrays and results are copied
loan     a buffer that leaves the pool with the results that lie in it
sharing  plans a call, and sends each of its parts
"""

"""Calls to a server on the same host, through its --local-socket and shared memory.

memory      a sealed memfd, mapped; the arrays of empty()
connection  a connection to the socket, which carries calls and may share one such buffer
packets     what such a call and its answer look like
owner       the gRPC connection to the replica that owns the socket
small       carries a call whose elements fit a packet
pool        the buffers through which plain arrays and results are copied
loan        a buffer that leaves the pool with the results that lie in it
sharing     cuts a call into parts that go through shared memory
shared      carries the parts of such a call
on_gpu      carries a call whose elements lie in buffers on a GPU
"""

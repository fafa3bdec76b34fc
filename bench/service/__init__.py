"""Times the whole service beside what a user would do instead.

command    flags, and the loop over the rows
bulk       the rows of one large batch
small      the rows of single 8x8 solves
growth     the row of ten times the batch
testbed    the servers and processes that the rows share
ours       linalgd, timed from the Python client and from linalgctl
served     checks that no recovery has hidden a fault
peer       PyTorch in process, and the thin gRPC server around it
pipeline   the row of a pipeline that is larger than the server's memory
plain      plain grpcio: the callers of that server, and of one that does nothing
problems   inputs, and the check of every answer
timing     medians after a warm-up
processes  child processes that end with the run
report     the Markdown tables and the JSON file
"""

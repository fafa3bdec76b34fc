"""The I/O behind handles and pipelines.

addresses  which advertised addresses may be dialled
replicas   elects the replica that holds a client's handles
releaser   releases what the client drops, on a thread of its own
keeper     sends whole calls, and makes their handles
"""

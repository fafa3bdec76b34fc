"""The ways in which a request reaches a server. Any carrier takes any program.

carrier   what they have in common
messages  one RPC for each request: Compute or ComputeStream
many      small requests on a stream of ComputeMany that stays open
duplex    such a stream, which its caller's own thread drives
local     the local socket, and shared memory
"""

"""Times one tenant's calls beside another's.

command   flags, and the table
latency   the rows of a quick call beside long ones
shares    the rows of two tenants that both want the whole device
stage     a row's own server and processes
callers   threads that loop on one call, in a tenant's own process
problems  inputs, and the check of every answer
"""

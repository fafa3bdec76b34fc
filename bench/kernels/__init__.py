"""Times the CUDA backend beside its peers, with the data on the device.

command      flags, and the loop over the rows
operations   the grid, and each operation's inputs
checks       residual ratios
measure      one contender on one row: grow the batch, time, check
isolation    a process per contender, so that one's fault cannot harm another
contenders/  linalgd, PyTorch, CuPy, JAX and LAPACK behind one interface
report       the Markdown table and the JSON file
"""

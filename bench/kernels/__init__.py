"""Times the CUDA backend beside its peers, with the data on the device.

command      flags, and the loop over the cases
selection    the flags that choose cases
suites       the named sets of cases, with their aims; cases has the type
*_suite      those sets, each in a module
released     the times of the last release, from which some aims follow
operations   each operation's operands, outputs and check; inputs and stacks make the operands
checks       residual ratios
contest      every contender on one case
measure      one contender on one case: grow the batch, time, check
isolation    a process per contender, so that one's fault cannot harm another; child runs in it
contenders/  linalgd, PyTorch, CuPy, JAX and LAPACK behind one interface
on_host      SciPy's functions, which LAPACK's contender runs on all cores through host_pool
results      multiples, means and counts; floors has the least possible times
table        the Markdown output; compact is the short one, and result_file the JSON
earlier      the peers' figures from such a file
"""

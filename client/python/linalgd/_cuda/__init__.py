"""Arrays in the memory of the caller's own GPU. Nothing here loads CUDA until it meets one.

driver     the few calls of NVIDIA's driver that this needs, through ctypes
dlpack     reads a DLPack capsule, and makes one
memory     a buffer that a server can map; the arrays of empty(), and of results
pool       the buffers through which operands and results pass
libraries  what PyTorch, CuPy and JAX do for us: convert, copy and adopt
operand    a caller's array as an operand
results    a call's outputs as the caller's arrays
"""

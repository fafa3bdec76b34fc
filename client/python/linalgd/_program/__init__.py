"""Every call is a program with bindings. Nothing here does I/O or starts a thread.

arrays      a list, or a tensor of another library -> a NumPy array
remote      the shape and dtype of an operand that is on the server
operations  a method's arguments -> a Call
call        checks operands against a signature; promotes and broadcasts
out         checks the arrays that are to take the results
recording   one Call, or a pipeline's Calls -> a Program and its Bindings
mixed       lists of matrices of any sizes -> pipelines, and their results in order
program     what a call computes, and where its operands are
rewriting   fits a Program to what its server offers
cutting     a Program -> parts that fit the server's limits
encoding    a part -> the bytes of a request
elements    an array -> its bytes in a request
fields      protobuf's framing of one field
cache       has the server remember the pipelines that are repeated
decoding    the bytes of a reply -> its message, and views of its elements
assembly    the replies to all parts -> outputs, failures and a report
"""

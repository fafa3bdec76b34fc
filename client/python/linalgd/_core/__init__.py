"""Everything that a call needs but I/O: nothing here blocks, reads a clock or starts a thread.

operations  arguments -> a Call
arrays      a list, or a tensor of another library -> a NumPy array
call        checks operands against a signature; promotes and broadcasts
cutting     a Call -> Parts that fit the server's limits
fields      protobuf's framing of one field
wire        a Part -> request bytes; reply bytes -> messages and views
assembly    replies -> the result, its failures and its report
remote      the shape and dtype of an operand that is on the server
whole       calls that keep, use handles or are pipelines, which are not cut
whole_wire  their request bytes and reply bytes
snapshots   a pipeline's arrays -> copies, which equal operands share
outcome     their reply -> arrays, handles and failures
retry       an error -> how long to wait before the next try, if any
admin       the server's descriptions of itself -> plain records
"""

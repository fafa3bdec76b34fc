# cmake -DFROM=FILE -DTO=FILE -P Embed.cmake: writes a file's bytes as the items of a C++ array.
file(READ ${FROM} bytes HEX)
string(REGEX REPLACE ".." "0x\\0," bytes "${bytes}")
file(WRITE ${TO} "${bytes}\n")

# Arrays in files. Nothing here includes gRPC or protobuf.
find_package(ZLIB REQUIRED)

add_library(linalgd_formats STATIC
  array.cc cells.cc decimal_mark.cc file_contents.cc file_set.cc formats.cc lines.cc
  matrix_market.cc npy.cc npy_header.cc numbers.cc table.cc table_layout.cc)
target_link_libraries(linalgd_formats PUBLIC linalgd_core PRIVATE ZLIB::ZLIB)
linalgd_use_prelude(standard linalgd_formats)

# Arrays in files. Nothing here includes gRPC or protobuf.
find_package(libzip CONFIG REQUIRED)
find_package(ZLIB REQUIRED)

add_library(linalgd_formats STATIC
  array.cc cells.cc decimal_mark.cc file_contents.cc file_set.cc formats.cc lines.cc
  matrix_market.cc npy.cc npy_header.cc npz.cc numbers.cc table.cc table_layout.cc)
target_link_libraries(linalgd_formats PUBLIC linalgd_core PRIVATE libzip::zip ZLIB::ZLIB)
linalgd_use_prelude(standard linalgd_formats)

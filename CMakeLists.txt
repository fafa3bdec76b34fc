# scripts/build runs this with the toolchain of environment.yml.
cmake_minimum_required(VERSION 3.28)
file(STRINGS VERSION version)
project(linalgd VERSION ${version} LANGUAGES CXX)

option(LINALGD_CUDA "Build the CUDA worker" OFF)
set(LINALGD_SANITIZER "" CACHE STRING "thread, or fuzzer (with clang): builds only what it checks")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
list(TRANSFORM CMAKE_PREFIX_PATH APPEND /lib OUTPUT_VARIABLE toolchain_libraries)
# A system copy of a library, such as Debian's older gRPC, must not be found.
set(CMAKE_IGNORE_PREFIX_PATH /usr /usr/local /)
# The prebuilt Abseil lacks symbols that its headers use without NDEBUG.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

# Designated initializers leave out the members whose defaults will do.
add_compile_options(
  "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers>")
# For programs too, so that they can share precompiled headers with the libraries.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-fPIC;-fno-semantic-interposition;-pthread>")
add_link_options(LINKER:--as-needed LINKER:-rpath,${toolchain_libraries})
add_compile_definitions(LINALGD_VERSION="${PROJECT_VERSION}")
include_directories(src .)

find_package(Threads REQUIRED)
find_package(Protobuf CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)

if(LINALGD_SANITIZER STREQUAL "thread")
  add_compile_options(-fsanitize=thread -g1 -O1)
  add_link_options(-fsanitize=thread)
elseif(LINALGD_SANITIZER STREQUAL "fuzzer")
  add_compile_options(-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all -g1 -O1)
  add_link_options(-fsanitize=fuzzer,address,undefined)
endif()

set(LINALGD_BACKENDS cpu)
if(LINALGD_CUDA)
  list(APPEND LINALGD_BACKENDS cuda)
  include(cmake/Cuda.cmake)
endif()

include(cmake/Preludes.cmake)
linalgd_add_prelude(standard)

add_subdirectory(proto)
add_subdirectory(src)
add_subdirectory(client/cli/formats)
if(NOT LINALGD_SANITIZER)
  add_subdirectory(server)
  add_subdirectory(client)
  add_subdirectory(bench)
endif()
add_subdirectory(tests/cpp)

cmake_minimum_required(VERSION 3.28)
project(solve CXX)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

find_package(linalgd REQUIRED)
add_executable(solve solve.cc)
target_link_libraries(solve PRIVATE linalgd::client)

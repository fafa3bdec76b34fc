cmake_minimum_required(VERSION 3.28)
project(solve CXX)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

find_package(linalgd REQUIRED)
foreach(example IN ITEMS solve resident)
  add_executable(${example} ${example}.cc)
  target_link_libraries(${example} PRIVATE linalgd::client)
endforeach()

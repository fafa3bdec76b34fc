# Generated code stays in the build folder.
set(generated ${CMAKE_CURRENT_BINARY_DIR})
set(message_protos
  grpc/health/v1/health linalgd/v1/admin linalgd/v1/arrays linalgd/v1/compute linalgd/v1/functions
  linalgd/v1/local linalgd/v1/many linalgd/v1/operations
  linalgd/v1/resident linalgd/v1/service linalgd/v1/tensor)
set(service_protos grpc/health/v1/health linalgd/v1/service)

list(TRANSFORM message_protos APPEND .proto OUTPUT_VARIABLE all_protos)
list(TRANSFORM service_protos APPEND .proto OUTPUT_VARIABLE with_services)
list(TRANSFORM message_protos REPLACE ".+" "${generated}/\\0.pb.cc" OUTPUT_VARIABLE message_sources)
list(TRANSFORM service_protos REPLACE ".+" "${generated}/\\0.grpc.pb.cc" OUTPUT_VARIABLE stub_sources)
list(TRANSFORM message_sources REPLACE "cc$" "h" OUTPUT_VARIABLE message_headers)
list(TRANSFORM stub_sources REPLACE "cc$" "h" OUTPUT_VARIABLE stub_headers)

add_custom_command(
  OUTPUT ${message_sources} ${message_headers} ${stub_sources} ${stub_headers}
  COMMAND protobuf::protoc --cpp_out=${generated} ${all_protos}
  COMMAND protobuf::protoc --grpc_out=${generated}
          --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> ${with_services}
  DEPENDS ${all_protos}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
add_custom_target(linalgd_generate
  DEPENDS ${message_headers} ${stub_headers} ${generated}/descriptors.inc)

add_library(linalgd_messages STATIC ${message_sources})
target_include_directories(linalgd_messages SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
target_link_libraries(linalgd_messages PUBLIC protobuf::libprotobuf)
add_dependencies(linalgd_messages linalgd_generate)

add_library(linalgd_grpc STATIC ${stub_sources})
target_link_libraries(linalgd_grpc PUBLIC linalgd_messages gRPC::grpc++)

# Reflection is the server's alone: a client may link gRPC's own, which has the same names.
set(reflection_protos grpc/reflection/v1/reflection grpc/reflection/v1alpha/reflection)
list(TRANSFORM reflection_protos REPLACE ".+" "${generated}/\\0.pb.cc;${generated}/\\0.grpc.pb.cc"
  OUTPUT_VARIABLE reflection_sources)
list(TRANSFORM reflection_protos APPEND .proto)
add_custom_command(
  OUTPUT ${reflection_sources} ${generated}/descriptors.inc
  COMMAND protobuf::protoc --cpp_out=${generated} --grpc_out=${generated}
          --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> ${reflection_protos}
  COMMAND protobuf::protoc --descriptor_set_out=${generated}/descriptors.binpb --include_imports
          --include_source_info ${all_protos} ${reflection_protos}
  COMMAND ${CMAKE_COMMAND} -DFROM=${generated}/descriptors.binpb -DTO=${generated}/descriptors.inc
          -P ${PROJECT_SOURCE_DIR}/cmake/Embed.cmake
  DEPENDS ${all_protos} ${reflection_protos}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
add_library(linalgd_reflection STATIC ${reflection_sources})
target_link_libraries(linalgd_reflection PUBLIC linalgd_grpc)
target_compile_options(linalgd_reflection PRIVATE -w -Og)
add_dependencies(linalgd_reflection linalgd_generate)

# Their files define the same private names.
set_target_properties(linalgd_messages linalgd_reflection PROPERTIES UNITY_BUILD OFF)
target_compile_options(linalgd_messages PRIVATE -w)
# Stubs only forward calls, so they are not worth the compiler's time.
target_compile_options(linalgd_grpc PRIVATE -w -Og)

linalgd_add_prelude(protobuf protobuf::libprotobuf)
linalgd_use_prelude(protobuf linalgd_messages)
linalgd_add_prelude(grpc protobuf::libprotobuf gRPC::grpc++)
target_include_directories(linalgd_grpc_prelude SYSTEM PRIVATE ${generated})
add_dependencies(linalgd_grpc_prelude linalgd_generate)
linalgd_use_prelude(grpc linalgd_grpc linalgd_reflection)

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
file(GLOB protos CONFIGURE_DEPENDS autotune/v1/*.proto)

foreach(proto IN LISTS protos)
  cmake_path(GET proto STEM name)
  set(stem ${generated}/autotune/v1/${name}.pb)
  add_custom_command(
    OUTPUT ${stem}.cc ${stem}.h
    COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=${generated} autotune/v1/${name}.proto
    DEPENDS ${protos}
    VERBATIM)
  list(APPEND sources ${stem}.cc)
endforeach()
foreach(name admin private service)
  set(stem ${generated}/autotune/v1/${name}.grpc.pb)
  add_custom_command(
    OUTPUT ${stem}.cc ${stem}.h
    COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} --grpc_out=${generated}
            --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN} autotune/v1/${name}.proto
    DEPENDS ${protos}
    VERBATIM)
  list(APPEND services ${stem}.cc)
endforeach()
add_custom_target(generated_code DEPENDS ${sources} ${services})

# The messages. Clients need nothing else, since they call by method name.
add_library(autotune_protos STATIC ${sources})
add_dependencies(autotune_protos generated_code)
# Generated files repeat each other's static names.
set_target_properties(autotune_protos PROPERTIES UNITY_BUILD OFF)
target_include_directories(autotune_protos SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
target_link_libraries(autotune_protos PUBLIC protobuf::libprotobuf)

add_library(autotune_services STATIC ${services})
target_link_libraries(autotune_services PUBLIC autotune_protos PkgConfig::grpc)
# It is mostly stubs that nothing calls, and takes several times as long to compile optimised.
target_compile_options(autotune_services PRIVATE -O0)

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
file(GLOB protos CONFIGURE_DEPENDS autotune/v1/*.proto)

add_custom_target(generated_code)

# A library of the code generated from the PROTOS: their messages or, with GRPC, their services.
function(autotune_protos name)
  cmake_parse_arguments(ARG "GRPC" "" "PROTOS;DEPS" ${ARGN})
  set(extension pb)
  set(generator --cpp_out=${generated})
  if(ARG_GRPC)
    set(extension grpc.pb)
    set(generator --grpc_out=${generated} --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN})
  endif()
  add_library(${name} STATIC)
  foreach(proto IN LISTS ARG_PROTOS)
    set(stem ${generated}/autotune/v1/${proto}.${extension})
    add_custom_command(
      OUTPUT ${stem}.cc ${stem}.h
      COMMAND protobuf::protoc -I ${CMAKE_CURRENT_SOURCE_DIR} ${generator} autotune/v1/${proto}.proto
      DEPENDS ${protos}
      VERBATIM)
    list(APPEND sources ${stem}.cc)
  endforeach()
  target_sources(${name} PRIVATE ${sources})
  add_custom_target(${name}_code DEPENDS ${sources})
  add_dependencies(${name} ${name}_code)
  add_dependencies(generated_code ${name}_code)
  # Generated files repeat each other's static names.
  set_target_properties(${name} PROPERTIES UNITY_BUILD OFF)
  target_include_directories(${name} SYSTEM PUBLIC ${generated})
  target_link_libraries(${name} PUBLIC ${ARG_DEPS})
endfunction()

autotune_protos(autotune_protos PROTOS algorithm problem result service worker
  DEPS protobuf::libprotobuf)
autotune_protos(autotune_grpc GRPC PROTOS service DEPS autotune_protos PkgConfig::grpc)

# The component "wheel": the programs in their usual layout, which pip puts under Python's prefix,
# and the generated files of the Python package. pyproject.toml adds the package's source.
set(prefix .)
set(package python/autotuned)
if(SKBUILD)
  set(prefix ${SKBUILD_DATA_DIR})
  set(package autotuned)
endif()
set(in_wheel COMPONENT wheel EXCLUDE_FROM_ALL)

install(TARGETS ${programs} DESTINATION ${prefix}/bin ${in_wheel})
# `pip install --target` would drop a folder named lib.
install(DIRECTORY ${PROJECT_BINARY_DIR}/libexec/autotuned DESTINATION ${prefix}/libexec ${in_wheel}
  PATTERN __pycache__ EXCLUDE)

# Generated modules would tie the package to one protobuf release. Descriptors load in any.
file(GLOB protos protos/autotune/v1/*.proto)
add_custom_command(
  OUTPUT api.binpb
  COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR}/protos --include_imports -oapi.binpb autotune/v1/service.proto
  DEPENDS ${protos}
  VERBATIM)
add_custom_target(python_descriptors ALL DEPENDS api.binpb)
add_dependencies(programs python_descriptors)
install(FILES ${PROJECT_BINARY_DIR}/api.binpb autotune/problem/spellings.txt DESTINATION ${package} ${in_wheel})
install(FILES devices/h100_xla.txtpb RENAME h100.txtpb DESTINATION ${package} ${in_wheel})

# What `cmake --install` and CPack put in place.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# The daemon finds its workers beside itself.
set(programs autotuned autotunectl autotuned-cpu-worker)
set(libraries autotune_answer autotune_base autotune_client autotune_problem autotune_protos
              autotune_records autotune_text_file)

if(AUTOTUNE_HAS_CUDA)
  list(APPEND programs autotuned-cuda-worker)
  list(APPEND libraries autotune_client_cublaslt autotune_client_cudnn autotune_cublaslt_plan
                        autotune_cudart autotune_cudnn_plan autotune_described autotune_driver cuda_headers)
  set_target_properties(autotuned-cuda-worker PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()

# `cmake --install` must work after a build of the programs alone. The wheel has no C++ client.
if(NOT SKBUILD)
  add_dependencies(programs ${libraries})
endif()
install(TARGETS ${programs} COMPONENT programs)
set(units deploy/systemd/autotuned.service deploy/systemd/autotuned-devices.service)
install(FILES deploy/autotuned.conf ${units} deploy/prometheus/alerts.yml
              devices/h100_cudnn.json devices/h100_xla.txtpb
  DESTINATION ${CMAKE_INSTALL_DATADIR}/autotuned COMPONENT programs)
foreach(program autotuned autotunectl)
  install(FILES deploy/completion.bash RENAME ${program}
    DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions COMPONENT programs)
endforeach()
install(FILES deploy/completion.zsh RENAME _autotuned
  DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions COMPONENT programs)
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR} COMPONENT programs)

# These go outside the prefix, so only the .deb has them.
install(FILES deploy/autotuned.conf DESTINATION /etc/autotuned COMPONENT system EXCLUDE_FROM_ALL)
install(FILES ${units} DESTINATION /lib/systemd/system COMPONENT system EXCLUDE_FROM_ALL)

set(includes ${CMAKE_INSTALL_INCLUDEDIR}/autotuned)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/autotuned)
install(TARGETS ${libraries} EXPORT autotuned
  ARCHIVE DESTINATION ${CMAKE_INSTALL_LIBDIR}/autotuned COMPONENT dev
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR} ${includes})
install(DIRECTORY include/autotuned/ DESTINATION ${includes} COMPONENT dev)
install(DIRECTORY protos/autotune/v1 ${PROJECT_BINARY_DIR}/generated/autotune/v1
  DESTINATION ${includes}/autotune COMPONENT dev
  FILES_MATCHING PATTERN *.proto PATTERN *.pb.h
  PATTERN *.grpc.pb.h EXCLUDE PATTERN internal.* EXCLUDE PATTERN private.* EXCLUDE PATTERN run.* EXCLUDE PATTERN worker.* EXCLUDE)
install(EXPORT autotuned NAMESPACE autotuned:: FILE targets.cmake DESTINATION ${package} COMPONENT dev)
write_basic_package_version_file(autotuned-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/autotuned-config.cmake ${PROJECT_BINARY_DIR}/autotuned-config-version.cmake
  DESTINATION ${package} COMPONENT dev)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The autotuned project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Finds the fastest correct cuDNN and cuBLASLt algorithms")
set(CPACK_STRIP_FILES ON)
set(CPACK_COMPONENTS_ALL programs system dev)
set(CPACK_COMPONENT_PROGRAMS_GROUP daemon)
set(CPACK_COMPONENT_SYSTEM_GROUP daemon)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_DAEMON_PACKAGE_NAME autotuned)
set(CPACK_DEBIAN_DAEMON_PACKAGE_SHLIBDEPS ON)
file(GLOB CPACK_DEBIAN_DAEMON_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/deploy/debian/*)
set(CPACK_DEBIAN_DAEMON_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_DEV_PACKAGE_DEPENDS
  "libabsl-dev, libgrpc++-dev, libprotobuf-dev, libre2-dev, libssl-dev, libutf8proc-dev, pkg-config")
include(CPack)

# autotunectl reads what the library has counted.
autotune_library(autotune_call_counters SOURCES call_counters.cc)
autotune_test(call_counters_test SOURCES call_counters_test.cc DEPS autotune_call_counters)

if(NOT AUTOTUNE_HAS_CUDA)
  return()
endif()

# The plans of the C++ client ask the driver too.
autotune_library(autotune_driver SOURCES driver.cc loader.cc DEPS cuda_headers ${CMAKE_DL_LIBS})

# It lives in other people's processes. So it links nothing but the C library, whatever the rest of
# the build is made with, and exports only what exports.map names. Its dlsym needs the optimiser.
set_directory_properties(PROPERTIES COMPILE_OPTIONS "" LINK_OPTIONS "")
add_library(autotuned_preload MODULE)
autotune_configure(autotuned_preload
  SOURCES adopt.cc cublas_calls.cc cublas_exports.cc cublas_serving.cc cudnn_exports.cc cudnn_notes.cc
          cudnn_offers.cc dlsym.cc driver.cc imports.cc launcher.cc loader.cc program_settings.cc protocol.cc route.cc call_counters.cc
  DEPS cuda_headers nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_compile_definitions(autotuned_preload PRIVATE JSON_NO_IO)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_compile_options(autotuned_preload PRIVATE -O2 -fno-semantic-interposition)
target_link_options(autotuned_preload PRIVATE -static-libstdc++ -static-libgcc
  LINKER:--version-script=${exports},--gc-sections,--as-needed,-z,defs,-z,nodelete)
set_target_properties(autotuned_preload PROPERTIES LINK_DEPENDS ${exports}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/autotuned)
install(TARGETS autotuned_preload DESTINATION libexec/autotuned COMPONENT programs)
add_dependencies(autotunectl autotuned_preload)

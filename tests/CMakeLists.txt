autotune_library(autotune_testing
  SOURCES support/naive.cc support/testing.cc
  DEPS autotune_formats autotune_verify GTest::gmock)
target_compile_definitions(autotune_testing PRIVATE AUTOTUNE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

if(AUTOTUNE_HAS_CUDA)
  autotune_program(gpu_record
    SOURCES gpu_record.cc
    DEPS autotune_cublaslt autotune_cudnn_plan autotune_formats autotune_supervisor)
endif()

# The distribution's Python has the distribution's pytest and gRPC.
find_program(TEST_PYTHON python3 PATHS /usr/bin NO_DEFAULT_PATH REQUIRED)
file(GLOB scripts CONFIGURE_DEPENDS test_*.py)
foreach(script IN LISTS scripts)
  cmake_path(GET script STEM name)
  add_test(NAME ${name} COMMAND ${TEST_PYTHON} -B -m pytest -q -rs -p no:cacheprovider ${script})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 LABELS end-to-end
    SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in"
    ENVIRONMENT "AUTOTUNE_BUILD=${PROJECT_BINARY_DIR};AUTOTUNE_STUB_DRIVER=${CUDA_STUB_DRIVER}")
endforeach()

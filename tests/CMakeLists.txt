autotune_library(autotune_testing
  SOURCES support/naive.cc support/testing.cc
  DEPS autotune_formats autotune_verify GTest::gmock)
target_compile_definitions(autotune_testing PRIVATE AUTOTUNE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# It needs a daemon, so test_clients.py runs it.
autotune_program(client_test SOURCES client_test.cc DEPS autotune_client autotune_testing GTest::gmock_main)
target_compile_options(client_test PRIVATE -O0)
set_target_properties(client_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY bin)

autotune_program(faulty_worker SOURCES support/faulty_worker.cc DEPS autotune_testing autotune_worker)
set_target_properties(faulty_worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY bin)

if(AUTOTUNE_HAS_CUDA)
  add_subdirectory(rehearsal)
  autotune_program(matmuls
    SOURCES programs/matmuls.cc
    DEPS autotune_cudart ${CUBLAS_LIBRARY} ${CUBLASLT_LIBRARY} ${CMAKE_DL_LIBS} Threads::Threads)
  set_target_properties(matmuls PROPERTIES RUNTIME_OUTPUT_DIRECTORY bin)
  autotune_library(autotune_brute_force
    SOURCES support/brute_force.cc
    DEPS autotune_cublaslt autotune_cudnn_plan)
  autotune_program(gpu_record
    SOURCES gpu_record.cc
    DEPS autotune_brute_force autotune_formats autotune_supervisor nlohmann_json::nlohmann_json)
endif()

# Scripts and tests build these. They are named here so that the linters see them.
add_library(linted_only OBJECT EXCLUDE_FROM_ALL ../client/formats/fuzz.cc ../client/examples/lookup.cc)
target_link_libraries(linted_only autotune_formats)
set_target_properties(linted_only PROPERTIES UNITY_BUILD OFF)
if(AUTOTUNE_HAS_CUDA)
  target_sources(linted_only PRIVATE ../client/examples/cublaslt.cc ../client/examples/cudnn.cc)
  target_link_libraries(linted_only cuda_headers)
endif()

# The distribution's Python has the distribution's pytest and gRPC.
find_program(TEST_PYTHON python3 PATHS /usr/bin NO_DEFAULT_PATH REQUIRED)
file(GLOB scripts CONFIGURE_DEPENDS test_*.py)
foreach(script IN LISTS scripts)
  cmake_path(GET script STEM name)
  add_test(NAME ${name} COMMAND ${TEST_PYTHON} -B -m pytest -q -rs -p no:cacheprovider ${script})
  set_tests_properties(${name} PROPERTIES TIMEOUT 900 LABELS end-to-end COST 10
    SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in"
    ENVIRONMENT "AUTOTUNE_BUILD=${PROJECT_BINARY_DIR};AUTOTUNE_STUB_DRIVER=${CUDA_STUB_DRIVER}")
endforeach()
# It waits for a quiet CPU.
set_tests_properties(test_busy_cpu PROPERTIES RUN_SERIAL ON)

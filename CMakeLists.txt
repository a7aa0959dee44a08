cmake_minimum_required(VERSION 3.25)

# pip cannot install the system's packages, and CMake would name only the first that is missing.
if(SKBUILD AND NOT DEFINED ENV{CMAKE_PREFIX_PATH})
  execute_process(COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/scripts/install-deps.sh --missing
    OUTPUT_VARIABLE missing OUTPUT_STRIP_TRAILING_WHITESPACE)
  if(missing)
    message(FATAL_ERROR "The build lacks some packages. Install them with:\n  sudo apt install ${missing}\n"
                        "If you have them elsewhere, name that place in CMAKE_PREFIX_PATH.")
  endif()
endif()

project(autotuned VERSION 0.2.0 LANGUAGES C CXX)

option(AUTOTUNE_CUDA "Build the CUDA worker if CUDA and cuDNN are found" ON)
option(AUTOTUNE_TESTS "Build the tests and benchmarks" ON)
option(AUTOTUNE_WERROR "Treat warnings as errors" ON)
set(AUTOTUNE_SANITIZE "" CACHE STRING "A list for -fsanitize=, such as address,undefined")

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Cuda.cmake)
include(cmake/Targets.cmake)

add_subdirectory(protos)
add_subdirectory(autotune)
add_subdirectory(storage)
add_subdirectory(server)
add_subdirectory(client)
add_custom_target(programs DEPENDS autotuned autotunectl)
if(AUTOTUNE_TESTS)
  add_subdirectory(bench)
  add_subdirectory(tests)
endif()

include(cmake/Install.cmake)
include(cmake/Wheel.cmake)

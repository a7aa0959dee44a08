# Finds nvcc, the CUDA runtime, cuBLASLt and cuDNN, in a toolkit or in NVIDIA's pip wheels, and sets
# AUTOTUNE_HAS_CUDA. CUDA_HOME and CUDNN_ROOT name other places to look.
#
# The wheels have neither a toolkit's layout nor unversioned .so links, so FindCUDAToolkit and
# CMake's CUDA language are not used. The project has one .cu file.
set(AUTOTUNE_HAS_CUDA OFF)
if(NOT AUTOTUNE_CUDA)
  message(STATUS "The CUDA worker is left out: AUTOTUNE_CUDA is off")
  return()
endif()

execute_process(
  COMMAND python3 -c "import nvidia; print(';'.join(nvidia.__path__), end='')"
  OUTPUT_VARIABLE wheel_roots ERROR_QUIET)
set(roots $ENV{CUDNN_ROOT} $ENV{CUDA_HOME} /usr/local/cuda)
foreach(wheel_root IN LISTS wheel_roots)
  foreach(package cu13 cudnn cublas cuda_runtime cuda_nvcc)
    list(APPEND roots ${wheel_root}/${package})
  endforeach()
endforeach()

find_program(NVCC nvcc HINTS ${roots} PATH_SUFFIXES bin)
if(NVCC)
  file(REAL_PATH ${NVCC} nvcc_path)
  cmake_path(SET toolkit NORMALIZE ${nvcc_path}/../..)
  list(INSERT roots 0 $ENV{CUDNN_ROOT} ${toolkit})
endif()
set(where HINTS ${roots} PATH_SUFFIXES include lib64 lib)
find_path(CUDART_INCLUDE_DIR cuda_runtime_api.h ${where})
find_path(CUBLASLT_INCLUDE_DIR cublasLt.h ${where})
find_path(CUDNN_INCLUDE_DIR cudnn_graph.h ${where})
# The shared runtime, so that tests can put a stand-in under the shipped worker.
find_library(CUDART_SHARED_LIBRARY NAMES cudart libcudart.so.13 libcudart.so.12 NAMES_PER_DIR ${where})
find_library(CUBLAS_LIBRARY NAMES cublas libcublas.so.13 libcublas.so.12 NAMES_PER_DIR ${where})
find_library(CUBLASLT_LIBRARY NAMES cublasLt libcublasLt.so.13 libcublasLt.so.12 NAMES_PER_DIR ${where})
find_library(CUDNN_LIBRARY NAMES cudnn libcudnn.so.9 NAMES_PER_DIR ${where})
# Only tests use the stub driver, and nothing links it.
find_file(CUDA_STUB_DRIVER libcuda.so HINTS ${roots} PATH_SUFFIXES lib64/stubs lib/stubs NO_DEFAULT_PATH)

foreach(part NVCC CUDART_INCLUDE_DIR CUBLASLT_INCLUDE_DIR CUDNN_INCLUDE_DIR CUDART_SHARED_LIBRARY
             CUBLASLT_LIBRARY CUDNN_LIBRARY)
  if(NOT ${part})
    message(STATUS "The CUDA worker is left out: ${part} was not found")
    return()
  endif()
endforeach()
file(STRINGS ${CUDNN_INCLUDE_DIR}/cudnn_graph.h has_deviceprop REGEX CUDNN_ATTR_DEVICEPROP_DEVICE_ID)
if(NOT has_deviceprop)
  message(STATUS "The CUDA worker is left out: cuDNN is older than 9.8")
  return()
endif()

set(AUTOTUNE_HAS_CUDA ON)
message(STATUS "The CUDA worker uses ${CUDNN_LIBRARY} and ${CUBLASLT_LIBRARY}")
add_library(cuda_headers INTERFACE)
# install(EXPORT) refuses a plain path inside the checkout, such as that of wheels in a .venv.
target_include_directories(cuda_headers SYSTEM INTERFACE
  $<1:${CUDNN_INCLUDE_DIR}> $<1:${CUBLASLT_INCLUDE_DIR}> $<1:${CUDART_INCLUDE_DIR}>)

# Compiles SOURCE to the object file named in OUTPUT_VARIABLE: machine code for Ampere and Hopper,
# and PTX that the driver compiles for any other GPU from Turing on.
function(autotune_compile_cuda output_variable source)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${source}.o)
  add_custom_command(
    OUTPUT ${object}
    COMMAND ${NVCC} -std=c++20 -O2 --expt-relaxed-constexpr -Werror all-warnings
            -ccbin ${CMAKE_CXX_COMPILER} -Xcompiler -fPIC,-Wall,-Wextra
            -gencode arch=compute_75,code=compute_75 -gencode arch=compute_80,code=sm_80
            -gencode arch=compute_90,code=sm_90
            -I ${PROJECT_SOURCE_DIR} -MD -MF ${object}.d
            -c ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${object}
    DEPENDS ${source}
    DEPFILE ${object}.d
    VERBATIM)
  set(${output_variable} ${object} PARENT_SCOPE)
endfunction()

# The libraries have no call that names a knob or a tile, so the names come from their headers.
# Writes the enumerators PREFIX_NAME = VALUE as a list of {VALUE, "NAME"}.
function(autotune_enum_names header prefix)
  set(pattern "^ *${prefix}_([A-Za-z0-9_]+) *[A-Z_]* *= *([0-9]+).*")
  file(STRINGS ${header} lines REGEX "${pattern}")
  list(FILTER lines INCLUDE REGEX "${pattern}")
  list(TRANSFORM lines REPLACE "${pattern}" "{\\2, \"\\1\"},")
  list(JOIN lines "\n" entries)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/autotune/names/${prefix}.inc CONTENT "${entries}\n")
endfunction()
autotune_enum_names(${CUDNN_INCLUDE_DIR}/cudnn_graph.h CUDNN_KNOB_TYPE)
foreach(prefix CUBLASLT_MATMUL_TILE CUBLASLT_MATMUL_STAGES CUBLASLT_CLUSTER_SHAPE)
  autotune_enum_names(${CUBLASLT_INCLUDE_DIR}/cublasLt.h ${prefix})
endforeach()

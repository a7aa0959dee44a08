# find_package(autotuned) gives autotuned::client. From a build with CUDA it also gives
# autotuned::cudnn and autotuned::cublaslt.
include(CMakeFindDependencyMacro)
find_dependency(absl CONFIG)
find_dependency(OpenSSL)
find_dependency(PkgConfig)
find_dependency(Protobuf)
find_dependency(Threads)
pkg_check_modules(grpc REQUIRED QUIET IMPORTED_TARGET grpc++)
pkg_check_modules(re2 REQUIRED QUIET IMPORTED_TARGET re2)
pkg_check_modules(utf8proc REQUIRED QUIET IMPORTED_TARGET libutf8proc)
include(${CMAKE_CURRENT_LIST_DIR}/targets.cmake)

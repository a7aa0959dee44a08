autotune_library(autotune_connection SOURCES connection.cc DEPS autotune_base autotune_grpc)

add_subdirectory(formats)
add_subdirectory(cli)

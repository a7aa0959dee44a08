add_subdirectory(xla)
add_subdirectory(torch)

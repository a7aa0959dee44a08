autotune_library(autotune_base
  SOURCES atomic_file.cc digest.cc json.cc parallel.cc private_folder.cc text.cc
  DEPS absl::cleanup absl::flat_hash_map absl::flat_hash_set absl::status absl::statusor
       absl::str_format absl::strings absl::synchronization absl::time PkgConfig::utf8proc
       OpenSSL::Crypto protobuf::libprotobuf Threads::Threads)

autotune_library(autotune_seconds SOURCES seconds.cc DEPS autotune_base PkgConfig::re2)

autotune_library(autotune_base
  SOURCES atomic_file.cc digest.cc encoded_fields.cc json.cc json_reader.cc json_writer.cc
          parallel.cc private_folder.cc text.cc
  DEPS absl::cleanup absl::flat_hash_map absl::flat_hash_set absl::status absl::statusor
       absl::str_format absl::strings absl::synchronization absl::time PkgConfig::utf8proc
       OpenSSL::Crypto protobuf::libprotobuf Threads::Threads)
target_include_directories(autotune_base SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIR})

autotune_test(base_test SOURCES json_test.cc DEPS autotune_base nlohmann_json::nlohmann_json)

autotune_library(autotune_seconds SOURCES seconds.cc DEPS autotune_base PkgConfig::re2)

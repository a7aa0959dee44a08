autotune_library(autotune_channel SOURCES channel.cc DEPS autotune_base autotune_protos)

# Inside a worker.
autotune_library(autotune_worker
  SOURCES plan_builder.cc serve.cc session.cc timer.cc
  DEPS autotune_channel autotune_verify)

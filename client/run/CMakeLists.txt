# The Python that `run` puts on a program's path lies beside the library that it preloads.
function(autotune_hook_file source place)
  configure_file(${PROJECT_SOURCE_DIR}/${source} ${PROJECT_BINARY_DIR}/libexec/autotuned/python/${place} COPYONLY)
  cmake_path(GET place PARENT_PATH folder)
  install(FILES ${PROJECT_BINARY_DIR}/libexec/autotuned/python/${place}
    DESTINATION libexec/autotuned/python/${folder} COMPONENT programs)
endfunction()

autotune_hook_file(client/run/autotuned_hook.py autotuned_hook.py)
autotune_hook_file(client/run/sitecustomize.py sitecustomize.py)
autotune_hook_file(client/run/jax_link.py xla/__init__.py)
foreach(module _jax_hook _xla _xla_program)
  autotune_hook_file(client/python/src/autotuned/${module}.py xla/${module}.py)
endforeach()
foreach(module __init__ device exchange helion inductor max_autotune prefetch triton)
  autotune_hook_file(client/run/tuners/${module}.py tuners/${module}.py)
endforeach()

autotune_library(autotune_run
  SOURCES budget.cc call_table.cc child.cc config_relay.cc daemon_link.cc request_handler.cc folder.cc miss_tuner.cc outcome.cc
          program_workers.cc queue_time.cc reporter.cc translate.cc group_signals.cc xla_relay.cc
  DEPS autotune_client autotune_supervisor autotune_call_counters)

autotune_test(run_test SOURCES budget_test.cc outcome_test.cc program_workers_test.cc translate_test.cc DEPS autotune_run)

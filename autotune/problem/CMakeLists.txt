# Each folder of operations/ is one row of the table in operation.cc.
file(GLOB operations CONFIGURE_DEPENDS ../operations/*/*.cc)
file(GLOB operation_tests CONFIGURE_DEPENDS ../operations/*/*_test.cc)
list(REMOVE_ITEM operations ${operation_tests})

autotune_embed(autotune/problem/spellings.txt spellings)
autotune_library(autotune_problem
  SOURCES algorithm.cc data_type.cc device.cc family.cc headroom.cc known_bad.cc libraries.cc operation.cc
          outline.cc problem.cc spellings.cc statistics.cc ${operations}
  DEPS autotune_base autotune_protos PkgConfig::re2)

autotune_test(problem_test
  SOURCES device_test.cc family_test.cc known_bad_test.cc outline_test.cc statistics_test.cc ${operation_tests}
  DEPS autotune_problem rapidcheck)

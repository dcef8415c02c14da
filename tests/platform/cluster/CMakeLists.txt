# The options of scripts/virtual-cluster.

rs_program(cluster_delay delay.c)
rs_job(cluster.delay cluster_delay PES 2 ROUTE cluster DELAY 50 ARGS 50 TIMEOUT 60
       THROUGH ${PROJECT_SOURCE_DIR}/tests/support/leaves-nothing)

foreach(value -1 1001 1.5 50ms 050)
  add_test(NAME cluster.bad_delay.${value}
           COMMAND ${PROJECT_SOURCE_DIR}/scripts/virtual-cluster --delay ${value} --nodes 2 -np 2 true)
  set_tests_properties(cluster.bad_delay.${value} PROPERTIES PASS_REGULAR_EXPRESSION
                       "--delay: '${value}' is not a whole number of milliseconds from 0 to 1000")
endforeach()

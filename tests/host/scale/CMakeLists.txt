# What a job of many PEs costs when it starts and when it hangs. The first two programs count, around the library's own
# code, in processes that are far lighter than PEs.

foreach(name gathers reports)
  add_executable(scale_${name} ${name}.c)
  target_link_libraries(scale_${name} PRIVATE unit_objects)
endforeach()
target_link_options(scale_gathers PRIVATE LINKER:--wrap=send LINKER:--wrap=connect)
rs_program(scale_job job.c)

foreach(name gathers reports job)
  add_test(NAME scale.${name} COMMAND scale_${name})
  set_tests_properties(scale.${name} PROPERTIES TIMEOUT 180 ENVIRONMENT ROC_SHMEM_BOOTSTRAP_SOCKET_IFNAME=lo)
endforeach()

# Nothing that runs here can miss a fence, so these read the compiled code. Earlier parts have no L2 operations to find.
set(targets ${gpu_targets})
list(FILTER targets INCLUDE REGEX "^gfx(90a|942|950)")
foreach(target IN LISTS targets)
  add_test(NAME device_code_${target} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${prefix}/bin/roc_shmem-hipcc ${target})
  set_tests_properties(device_code_${target} PROPERTIES LABELS device_code)
endforeach()

# Users choose the flags that compile the library's device code.
rs_program(device_code_fast_math fast_math.hip)
target_compile_options(device_code_fast_math PRIVATE -ffast-math)
rs_job(device_code.fast_math device_code_fast_math PES 3 ROUTE mixed KERNELS LABELS device)

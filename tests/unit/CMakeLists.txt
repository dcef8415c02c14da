# From an archive, a test takes only the objects that it needs, and so none that launch kernels.
add_library(unit_objects STATIC)
target_link_libraries(unit_objects PUBLIC roc_shmem_objects)
if(ROC_SHMEM_PLATFORM STREQUAL "cpu")
  target_link_libraries(unit_objects PUBLIC roc_shmem_cpu_hip)
endif()

foreach(name allocator flows fold rings schedule settings wire)
  add_executable(unit_${name} ${name}.c)
  target_link_libraries(unit_${name} PRIVATE unit_objects)
  add_test(NAME unit.${name} COMMAND unit_${name})
  set_tests_properties(unit.${name} PROPERTIES TIMEOUT 120)
endforeach()

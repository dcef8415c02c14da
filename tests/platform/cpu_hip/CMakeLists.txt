if(NOT ROC_SHMEM_PLATFORM STREQUAL "cpu")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.hip)
rs_program(cpu_hip_platform ${sources})
foreach(lanes 32 64)
  add_test(NAME cpu_hip.wave${lanes} COMMAND cpu_hip_platform)
  set_tests_properties(cpu_hip.wave${lanes} PROPERTIES ENVIRONMENT ROC_SHMEM_CPU_WAVE_SIZE=${lanes} LABELS kernels
                                                       TIMEOUT 180)
endforeach()

add_test(NAME cpu_hip.wrapper COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-wrapper ${prefix}/bin/roc_shmem-hipcc)

if(NOT TARGET roc_shmem_bitcode)
  return()
endif()

set(modules "")
get_directory_property(architectures DIRECTORY ${PROJECT_SOURCE_DIR}/src/device/bitcode DEFINITION architectures)
foreach(architecture IN LISTS architectures)
  set(bitcode ${prefix}/lib/librocshmem_device_${architecture}.bc)
  list(APPEND modules generated_${architecture}.co)
  add_custom_command(
    OUTPUT generated_${architecture}.co
    COMMAND ${hip_compiler} --offload-arch=${architecture} --cuda-device-only --no-gpu-bundle-output -std=c++17
            -Xclang -mlink-bitcode-file -Xclang ${bitcode} -c ${CMAKE_CURRENT_SOURCE_DIR}/generated.hip
            -o generated_${architecture}.co
    DEPENDS generated.hip arena.h ${bitcode} roc_shmem_bitcode
    VERBATIM)
endforeach()
add_custom_target(generated_modules DEPENDS ${modules})

rs_program(load_module load_module.hip)
add_dependencies(load_module generated_modules)
foreach(route ipc ucx)
  rs_job(bitcode.${route} load_module PES 2 ROUTE ${route} KERNELS ARGS ${CMAKE_CURRENT_BINARY_DIR} PRINTS "^loaded gfx")
endforeach()

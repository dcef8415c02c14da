if(NOT TARGET roc_shmem_bitcode)
  return()
endif()

set(modules "")
get_directory_property(architectures DIRECTORY ${PROJECT_SOURCE_DIR}/src/device/bitcode DEFINITION architectures)
function(add_module name architecture library)
  set(bitcode ${prefix}/lib/${library}.bc)
  add_custom_command(
    OUTPUT ${name}_${architecture}.co
    COMMAND ${hip_compiler} --offload-arch=${architecture} --cuda-device-only --no-gpu-bundle-output -std=c++17
            -Xclang -mlink-bitcode-file -Xclang ${bitcode} -c ${CMAKE_CURRENT_SOURCE_DIR}/${name}.hip
            -o ${name}_${architecture}.co
    DEPENDS ${name}.hip arena.h ${bitcode} roc_shmem_bitcode
    VERBATIM)
  set(modules ${modules} ${name}_${architecture}.co PARENT_SCOPE)
endfunction()
foreach(architecture IN LISTS architectures)
  add_module(generated ${architecture} librocshmem_device_${architecture})
endforeach()
list(GET architectures 0 architecture)
add_module(wrapped ${architecture} librocshmem_device)
add_custom_target(generated_modules DEPENDS ${modules})

rs_program(load_module load_module.hip)
add_dependencies(load_module generated_modules)
foreach(route ipc ucx)
  rs_job(bitcode.${route} load_module PES 2 ROUTE ${route} KERNELS ARGS ${CMAKE_CURRENT_BINARY_DIR} PRINTS "^loaded gfx")
endforeach()

# lib/librocshmem_device_<gfx>.bc for each architecture, under the name by which PyTorch looks for it.

get_property(hipcc GLOBAL PROPERTY ROC_SHMEM_HIPCC)
set(source ${CMAKE_CURRENT_SOURCE_DIR}/library.hip)
# A name has no room for features such as :xnack-, and code without them links with either setting.
list(TRANSFORM gpu_targets REPLACE ":.*" "" OUTPUT_VARIABLE architectures)
list(REMOVE_DUPLICATES architectures)
set(libraries "")
foreach(architecture IN LISTS architectures)
  set(library ${prefix}/lib/librocshmem_device_${architecture}.bc)
  # Without -fgpu-rdc, functions that no kernel calls are dropped.
  add_custom_command(
    OUTPUT ${library}
    COMMAND ${hipcc} --offload-arch=${architecture} --cuda-device-only --no-gpu-bundle-output -fgpu-rdc -emit-llvm -O2
            -MD -MF ${CMAKE_CURRENT_BINARY_DIR}/${architecture}.d
            -c ${source} -o ${library}
    DEPENDS ${source}
    DEPFILE ${CMAKE_CURRENT_BINARY_DIR}/${architecture}.d
    COMMENT "Building device bitcode for ${architecture}"
    VERBATIM)
  list(APPEND libraries ${library})
endforeach()
add_custom_target(roc_shmem_bitcode ALL DEPENDS ${libraries})
install(FILES ${libraries} DESTINATION lib)

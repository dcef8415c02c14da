rs_program(headers_bound_names bound_names.hip host_only.cpp)
rs_job(bound_names headers_bound_names PES 2 KERNELS LABELS headers)
rs_job(bound_names_in_messages headers_bound_names PES 1 ARGS before-init STATUS failure PRINTS "rocshmem_fence: "
       LABELS headers)

add_test(NAME unused_header COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-unused ${prefix}/bin/roc_shmem-hipcc)
set_tests_properties(unused_header PROPERTIES LABELS headers)

add_test(NAME located_header COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-located ${prefix}/include/roc_shmem/api)
set_tests_properties(located_header PROPERTIES LABELS headers)

add_test(NAME header_names COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-names ${CMAKE_C_COMPILER} ${prefix}/include)
set_tests_properties(header_names PROPERTIES LABELS headers)

add_test(NAME header_comments COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-comments ${CMAKE_C_COMPILER} ${prefix}/include)
set_tests_properties(header_comments PROPERTIES LABELS headers)

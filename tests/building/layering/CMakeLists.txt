set(objects $<TARGET_OBJECTS:roc_shmem_objects>)
add_test(NAME layering.library COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${CMAKE_NM} ${objects} COMMAND_EXPAND_LISTS)
add_test(NAME layering.finds_mistakes COMMAND_EXPAND_LISTS
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/finds-mistakes ${CMAKE_C_COMPILER} ${CMAKE_NM} ${objects})
set_tests_properties(layering.library layering.finds_mistakes PROPERTIES LABELS layering TIMEOUT 60)

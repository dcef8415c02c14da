set(objects $<TARGET_OBJECTS:roc_shmem_objects>)
add_test(NAME globals.library COMMAND_EXPAND_LISTS
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${CMAKE_CURRENT_SOURCE_DIR}/allowed.txt ${CMAKE_NM} ${objects})
add_test(NAME globals.finds_mistakes COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/finds-mistakes ${CMAKE_C_COMPILER} ${CMAKE_NM})
set_tests_properties(globals.library globals.finds_mistakes PROPERTIES LABELS globals TIMEOUT 60)

# libFuzzer needs clang, whatever compiles the rest. For a longer search, run fuzz_wire or fuzz_settings by hand.
find_program(FUZZ_CLANG clang)
set(flags -std=gnu11 -D_GNU_SOURCE -g -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
if(FUZZ_CLANG AND NOT HAS_LIBFUZZER)
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/probe.c "int LLVMFuzzerTestOneInput(const char *d, unsigned long n) { return 0; }\n")
  execute_process(COMMAND ${FUZZ_CLANG} ${flags} probe.c -o probe WORKING_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
                  RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  if(status EQUAL 0)
    set(HAS_LIBFUZZER ON CACHE INTERNAL "")
  endif()
endif()

function(fuzzer name)
  if(NOT HAS_LIBFUZZER)
    rs_skipped_test(fuzz.${name} "it needs clang with libFuzzer (on Debian, clang and libclang-rt-dev)")
    return()
  endif()
  set(root ${PROJECT_SOURCE_DIR})
  set(sources common/job.c common/limits.c common/loader.c common/message.c common/settings.c common/settings_parse.c ${ARGN})
  list(TRANSFORM sources PREPEND ${root}/src/)
  list(APPEND sources ${CMAKE_CURRENT_SOURCE_DIR}/${name}.c)
  file(GLOB_RECURSE headers ${root}/src/common/*.h ${root}/src/transport/*.h *.h)
  set(program ${CMAKE_CURRENT_BINARY_DIR}/fuzz_${name})
  add_custom_command(OUTPUT ${program} DEPENDS ${sources} ${headers} COMMENT "Building fuzz_${name}" VERBATIM
                     COMMAND ${FUZZ_CLANG} ${flags} -Wall -Wextra -I${root}/src -I${root}/include -I${PROJECT_BINARY_DIR}/include -I${root}/tests -I${root}/src/cpu_hip/include ${sources} -o ${program})
  add_custom_target(fuzzer_${name} ALL DEPENDS ${program})
  add_test(NAME fuzz.${name} COMMAND ${program} -max_total_time=8 -max_len=256 -use_value_profile=1 -verbosity=0
                                     -print_final_stats=1)
  set_tests_properties(fuzz.${name} PROPERTIES TIMEOUT 120)
endfunction()

fuzzer(settings)
fuzzer(wire transport/net/wire.c transport/local/segments.c transport/local/ranges.c)

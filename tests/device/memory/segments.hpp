// The cases on segments are in several files of one program.
#ifndef TESTS_SEGMENTS_HPP
#define TESTS_SEGMENTS_HPP

#include "support/buffers.hpp"

// Each file adds its own.
void add_cases(std::initializer_list<test_case> cases);
#define CASES(...) [[maybe_unused]] static const bool has_added = (add_cases({__VA_ARGS__}), true)

#endif

// Any array as the library needs to see it: one of the heap's, or whatever speaks DLPack or the buffer protocol.
#ifndef RS_PYTHON_VIEW_HPP
#define RS_PYTHON_VIEW_HPP

#include <nanobind/ndarray.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "call.hpp"

struct Block {
  char *base;
  size_t bytes;
  unsigned job;
  bool is_freed = false;
  // Each call, tensor and buffer that uses the memory has a copy of this.
  std::shared_ptr<bool> lease = std::make_shared<bool>();
};

struct View {
  char *data;
  nb::dlpack::dtype dtype;
  std::vector<size_t> shape;
  std::vector<int64_t> strides;  // in elements
  bool is_on_gpu = false;
  // What keeps the memory alive, and the layout that describes it once there is one.
  std::shared_ptr<bool> lease = {};  // of an Array's block
  nb::object buffer = {};            // a memoryview, of what gave a plain buffer
  nb::ndarray<nb::ro> owner = {};    // of anything else
  std::shared_ptr<const rs_layout> layout = {};

  size_t item() const { return dtype.bits / 8; }
  size_t size() const;
  size_t bytes() const { return size() * item(); }
  bool is_contiguous() const;
  // Whether the ranges of addresses that the two span have any in common.
  bool may_overlap(const View &other) const;
  // RS_BYTES if the library cannot compute with it.
  rs_type type() const;
  std::string type_name() const;
};

// The Python class Array derives from this.
struct Array : View {
  std::shared_ptr<Block> block;
  int pe = -1;                // whose copy it shows, unless that is this PE's
  char *peer_base = nullptr;  // where that copy of the block starts

  void check_alive() const;
};

enum Access { reading, writing };
// `role` is the argument's name, for messages. `stream` is that of the call which will use it.
View view_of(nb::handle object, const char *role, Access access, Stream stream = {});
// One element, or with `is_many` a contiguous run.
View words_of(nb::handle object, const char *role, bool is_many = false, Stream stream = {});
void check_same_type(const View &dest, const View &source);
// Raises if that is in a block which has been freed.
void check_not_freed(const char *address);

// The types of heap arrays, by name.
extern const std::map<std::string, nb::dlpack::dtype> heap_types;

uint64_t bits_of(nb::handle value, const View &like);
nb::object value_of(uint64_t bits, const View &like);

#endif

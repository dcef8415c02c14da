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
  Job *job;    // null once that has ended
  int device;  // that holds the heap, or -1 for the host
  // Keeps the heaps mapped. Each call, tensor and buffer that uses the memory has a copy, which may outlive the job.
  std::shared_ptr<rs_sharing> lease;
  bool is_freed = false;
};

struct Span {
  char *start, *end;
  size_t bytes() const { return (size_t)(end - start); }
};

struct View {
  char *data;
  nb::dlpack::dtype dtype;
  std::vector<size_t> shape;
  std::vector<int64_t> strides;  // in elements
  bool is_on_gpu = false;
  // What keeps the memory alive, and the layout that describes it once there is one.
  std::shared_ptr<rs_sharing> lease = {};  // of an Array's block
  nb::object buffer = {};                  // a memoryview, of what gave a plain buffer
  nb::ndarray<nb::ro> owner = {};          // of anything else
  std::shared_ptr<const rs_layout> layout = {};
  bool is_read_only = false;

  size_t item() const { return dtype.bits / 8; }
  size_t size() const;
  size_t bytes() const { return size() * item(); }
  bool is_contiguous() const;
  // From the lowest byte to the highest, of a view that has elements.
  Span span() const;
  bool may_overlap(const View &other) const;
  // RS_BYTES if the library cannot compute with it.
  rs_type type() const;
  std::string type_name() const;
  nb::tuple shape_tuple() const;
  // `offset` is in elements.
  void narrow(int64_t offset, std::vector<size_t> new_shape, std::vector<int64_t> new_strides);
};

// The Python class Array derives from this.
struct Array : View {
  std::shared_ptr<Block> block;
  int pe = -1;                // whose copy it shows, unless that is this PE's
  char *peer_base = nullptr;  // where that copy of the block starts

  // Raises if the array has been freed, or its job has ended.
  Job &live_job() const;
};

// Memory of one PE's. `data` is an offset from its start. The Python class Attachment derives from this.
struct Attachment : View {
  rs_attachment handle;
};

// A symmetric argument must be of the current Visit's job. Any other is just memory, and may be in any job's heap.
enum Access { reading = 0, writing = 1, symmetric = 2, writing_symmetric = writing | symmetric };
// `role` is the argument's name, for messages. `stream` is that of the call which will use it.
View view_of(nb::handle object, const char *role, Access access, Stream stream = {});
// One element, or with `is_many` a contiguous run.
View words_of(nb::handle object, const char *role, Access access, bool is_many = false, Stream stream = {});
void check_same_type(const View &dest, const View &source);
void check_same_job(const Job *owner, const char *role);

// The block of any live job that holds the address, or null.
Block *block_at(const char *address);
// Just before the job ends.
void forget_heap(Job &job);

bool is_registered(const Job &job, const char *address);
// Lets go of the registered and attached arrays of a job that has ended.
void release_buffers(const Job &job);

// The types of heap arrays, by name.
extern const std::map<std::string, nb::dlpack::dtype> heap_types;

uint64_t bits_of(nb::handle value, const View &like);
nb::object value_of(uint64_t bits, const View &like);

#endif

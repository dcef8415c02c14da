// Allocations, copies, device variables and IPC.
#include <dirent.h>
#include <sys/mman.h>

#include <vector>

#include "harness.hpp"

namespace {

hipPointerAttribute_t attributes_of(const void *pointer) {
  hipPointerAttribute_t attributes{};
  OK(hipPointerGetAttributes(&attributes, pointer));
  return attributes;
}

CASE(memory) {
  int *device, *managed, local[16] = {};
  void *fine, *base, *mapped;
  size_t size;
  Pinned<> pinned;
  OK(hipMalloc(&device, sizeof local));
  OK(hipMallocManaged(&managed, sizeof local));
  OK(hipExtMallocWithFlags(&fine, 1, hipDeviceMallocFinegrained));
  CHECK(attributes_of(device + 15).type == hipMemoryTypeDevice &&
        attributes_of(device + 1).devicePointer == device + 1);
  CHECK(attributes_of(fine).allocationFlags == hipDeviceMallocFinegrained && attributes_of(managed).isManaged);
  CHECK(attributes_of(pinned.data).type == hipMemoryTypeHost && attributes_of(local).type == hipMemoryTypeUnregistered);
  CHECK(hipMemGetAddressRange(&base, &size, device + 3) == hipSuccess && base == device && size == sizeof local);

  OK(hipHostRegister(local, sizeof local, hipHostRegisterMapped));
  FAILS(hipErrorHostMemoryAlreadyRegistered, hipHostRegister(local + 15, 8, 0));
  CHECK(hipHostGetDevicePointer(&mapped, local + 2, 0) == hipSuccess && mapped == local + 2);
  OK(hipHostUnregister(local));
  FAILS(hipErrorHostMemoryNotRegistered, hipHostUnregister(local));

  // Each of these must wait for the slow kernel before it.
  OK(hipMemset(device, 0xff, sizeof local));
  take_ticks<<<1, 1>>>(500000);
  set<<<1, 1>>>(device + 1, 7);
  OK(hipMemcpy(local, device, sizeof local, hipMemcpyDeviceToHost));
  CHECK(local[0] == -1 && local[1] == 7 && local[15] == -1);
  Stream stream;
  take_ticks<<<1, 1, 0, stream>>>(500000);
  OK(hipMemcpyAsync(managed, local, sizeof local, hipMemcpyHostToDevice, stream));
  local[1] = 0;
  take_ticks<<<1, 1, 0, stream>>>(500000);
  set<<<1, 1, 0, stream>>>(pinned.data, 1);
  OK(hipFree(fine));
  CHECK(*pinned.data == 1 && managed[1] == 7);

  FAILS(hipErrorInvalidValue, hipMemcpy(device + 1, local, sizeof local, hipMemcpyHostToDevice));
  FAILS(hipErrorInvalidValue, hipMemset(nullptr, 0, 1));
  FAILS(hipErrorInvalidValue, hipFree(device + 1));
  FAILS(hipErrorInvalidValue, hipHostFree(device));
  OK(hipFree(managed));
  OK(hipFree(device));
  FAILS(hipErrorInvalidValue, hipFree(device));
  FAILS(hipErrorOutOfMemory, hipMalloc(&device, SIZE_MAX));
  CHECK(hipMalloc(&device, 0) == hipSuccess && !device && hipFree(nullptr) == hipSuccess);
}

int open_descriptors() {
  int count = 0;
  DIR *folder = opendir("/proc/self/fd");
  while (readdir(folder)) count++;
  closedir(folder);
  return count;
}

CASE(allocation_cost) {
  const size_t size = size_t{1} << 30;
  size_t before, after, total;
  void *heap;
  OK(hipMemGetInfo(&before, &total));
  OK(hipMalloc(&heap, size));
  OK(hipMemGetInfo(&after, &total));
  CHECK(before - after == size);
  OK(hipMemset(heap, 1, 1));
  std::vector<unsigned char> pages(size / sysconf(_SC_PAGESIZE));
  CHECK(mincore(heap, size, pages.data()) == 0);
  size_t resident = 0;
  for (const unsigned char page : pages) resident += page & 1;
  CHECK(resident > 0 && resident < pages.size() / 100);
  OK(hipFree(heap));

  const int descriptors = open_descriptors();
  std::vector<void *> blocks(5000);
  for (void *&block : blocks) OK(hipMalloc(&block, 24));
  CHECK(open_descriptors() == descriptors);
  for (void *block : blocks) OK(hipFree(block));
}

__constant__ int constants[4];
__device__ int variable;
__global__ void sum_constants() { variable = constants[0] + constants[2] + constants[3]; }

CASE(symbols) {
  const int values[] = {1, 20, 300};
  int result = 0;
  void *address;
  OK(hipMemcpyToSymbol(HIP_SYMBOL(constants), values, 2 * sizeof(int), 2 * sizeof(int)));
  OK(hipMemcpyToSymbolAsync(static_cast<const void *>(constants), &values[2], sizeof(int), 0, hipMemcpyHostToDevice));
  sum_constants<<<1, 1>>>();
  OK(hipMemcpyFromSymbol(&result, HIP_SYMBOL(variable), sizeof result));
  CHECK(result == 321);
  CHECK(hipGetSymbolAddress(&address, HIP_SYMBOL(variable)) == hipSuccess && address == &variable);
  FAILS(hipErrorInvalidValue, hipMemcpyToSymbol(variable, values, sizeof values));
  FAILS(hipErrorInvalidSymbol, hipMemcpyToSymbol(result, values, sizeof result));
}

std::string to_text(const hipIpcMemHandle_t &handle) {
  std::string text;
  for (const unsigned char byte : handle.reserved) text += {char('a' + byte / 16), char('a' + byte % 16)};
  return text;
}

hipIpcMemHandle_t from_text(const char *text) {
  hipIpcMemHandle_t handle;
  for (int i = 0; i < HIP_IPC_HANDLE_SIZE; i++) {
    handle.reserved[i] = static_cast<char>((text[2 * i] - 'a') * 16 + text[2 * i + 1] - 'a');
  }
  return handle;
}

__global__ void play(int *turn, int first) {
  for (int move = first; move < 200; move += 2) {
    await(turn, move);
    store(turn, move + 1);
  }
}

ROLE(importer) {
  void *words;
  OK(hipIpcOpenMemHandle(&words, from_text(role_argument), hipIpcMemLazyEnablePeerAccess));
  CHECK(attributes_of(words).type == hipMemoryTypeDevice);
  play<<<1, 1>>>(static_cast<int *>(words) + 2000, 1);
  FAILS(hipErrorInvalidValue, hipFree(words));
  OK(hipIpcCloseMemHandle(words));
}

CASE(ipc) {
  int *words, moves = 0;
  void *opened;
  hipIpcMemHandle_t handle;
  OK(hipMalloc(&words, 2001 * sizeof(int)));
  OK(hipMemset(words, 0, 2001 * sizeof(int)));
  FAILS(hipErrorInvalidValue, hipIpcGetMemHandle(&handle, &moves));
  OK(hipIpcGetMemHandle(&handle, words));
  FAILS(hipErrorInvalidContext, hipIpcOpenMemHandle(&opened, handle, hipIpcMemLazyEnablePeerAccess));
  FAILS(hipErrorInvalidValue, hipIpcOpenMemHandle(&opened, {}, hipIpcMemLazyEnablePeerAccess));
  play<<<1, 1>>>(words + 2000, 0);
  CHECK(run_role("importer", "", to_text(handle)).exited(0));
  OK(hipMemcpy(&moves, words + 2000, sizeof moves, hipMemcpyDeviceToHost));
  CHECK(moves == 200);
  OK(hipFree(words));
}

}  // namespace

// A stand-in for libcuda.so.1 over host memory, for tests. It is never installed.
//
// It has two devices. A device address faults if the host touches it, and one
// context's memory is out of another's reach. All work is done at once, so it
// shows layout and bookkeeping, but no races.

#include <dlfcn.h>
#include <sys/mman.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <vector>

static thread_local int thread_x, thread_y;
#define KERNEL static
#define DEVICE static
#define HALF _Float16
#define THREAD_X thread_x
#define THREAD_Y thread_y
#include "kernels.cu"

enum { OK = 0, INVALID_VALUE = 1, INVALID_DEVICE = 101, INVALID_CONTEXT = 201, NOT_FOUND = 500 };
enum { HOST_MEMORY = 1, DEVICE_MEMORY = 2 };
enum { DEVICES = 2, PITCH_ALIGNMENT = 512 };

struct Context { int ordinal; };
struct Allocation { size_t size; char *backing; Context *owner; };
struct Side { size_t x, y; int type; char *host; uintptr_t device; void *array; size_t pitch; };
struct Copy { Side from, to; size_t width, height; };

static Context primaries[DEVICES] = {{0}, {1}};
static thread_local std::vector<Context *> stack;
// Never destroyed, since callers' exit handlers may run after ours.
static auto &lock = *new std::recursive_mutex;
static auto &allocations = *new std::map<uintptr_t, Allocation>;
static auto &counters = *new std::map<std::string, long>;

static void count(const char *name, long by = 1) {
  std::lock_guard guard(lock);
  counters[name] += by;
}

// On a GPU, the caller would hold up all of Python.
static void note_wait() {
  auto has_gil = (int (*)())dlsym(RTLD_DEFAULT, "PyGILState_Check");
  if (has_gil && has_gil()) count("waits_with_gil");
}

// Copies on the calling thread's own stream that it has not waited for.
static thread_local long unfinished;
static void *const LEGACY = (void *)1, *const PER_THREAD = (void *)2;

static Allocation *holder(uintptr_t address, size_t extent = 1, size_t *offset = nullptr) {
  std::lock_guard guard(lock);
  auto found = allocations.upper_bound(address);
  if (found == allocations.begin()) return nullptr;
  --found;
  if (offset) *offset = address - found->first;
  return address + extent <= found->first + found->second.size ? &found->second : nullptr;
}

static char *backing(uintptr_t address, size_t extent) {
  size_t offset;
  Allocation *allocation = holder(address, extent, &offset);
  return allocation ? allocation->backing + offset : nullptr;
}

__attribute__((destructor)) static void report() {
  const char *path = getenv("TEST_DRIVER_REPORT");
  if (FILE *file = path && counters.count("allocations") ? fopen(path, "w") : nullptr) {
    for (auto &[name, value] : counters) fprintf(file, "%s %ld\n", name.c_str(), value);
    fclose(file);
  }
}

#define NEEDS_CONTEXT if (stack.empty()) return INVALID_CONTEXT

extern "C" {

// For the classes in the tests.
char *test_backing(uintptr_t address, size_t extent) { return backing(address, extent); }
long test_count(const char *name) { std::lock_guard guard(lock); return counters[name]; }
int test_context_depth() { return stack.size(); }

int cuInit(unsigned) { return getenv("TEST_DRIVER_ERROR") ? atoi(getenv("TEST_DRIVER_ERROR")) : OK; }
int cuDriverGetVersion(int *version) { return *version = 12000, OK; }
int cuGetErrorName(int, const char **name) { return *name = "test driver error", OK; }
int cuGetErrorString(int, const char **text) { return *text = "test driver error", OK; }
int cuDeviceGetCount(int *devices) { return *devices = DEVICES, OK; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, ordinal < DEVICES ? OK : INVALID_DEVICE; }
int cuDeviceGetName(char *name, int size, int) { return snprintf(name, size, "test device"), OK; }
int cuDeviceGetAttribute(int *value, int attribute, int) {
  const int texture_alignment = 14;
  return *value = attribute == texture_alignment ? PITCH_ALIGNMENT : 0, OK;
}
int cuDeviceCanAccessPeer(int *can, int, int) { return *can = 0, OK; }
int cuDevicePrimaryCtxRetain(Context **context, int device) { return *context = &primaries[device], OK; }

// GStreamer leaves contexts of its own pushed when it finds no decoder, so only these are counted.
static bool is_primary(Context *context) { return context == &primaries[context->ordinal]; }

int cuCtxPushCurrent_v2(Context *context) { return count("pushed", is_primary(context)), stack.push_back(context), OK; }
int cuCtxPopCurrent_v2(Context **context) {
  NEEDS_CONTEXT;
  if (context) *context = stack.back();
  return count("pushed", -is_primary(stack.back())), stack.pop_back(), OK;
}
int cuCtxCreate_v2(Context **context, unsigned, int device) {
  return cuCtxPushCurrent_v2(*context = new Context{device});
}
int cuCtxDestroy_v2(Context *) { return OK; }
int cuCtxSynchronize() { NEEDS_CONTEXT; return note_wait(), count("device_waits"), OK; }

int cuStreamCreate(void **stream, unsigned) { return *stream = new char, OK; }
int cuStreamDestroy_v2(void *) { return OK; }
int cuStreamDestroy(void *) { return OK; }
int cuStreamGetFlags(void *, unsigned *flags) { return *flags = 0, OK; }
int cuStreamSynchronize(void *stream) {
  NEEDS_CONTEXT;
  if (stream == LEGACY && !is_primary(stack.back())) count("foreign_waits");
  if (stream == PER_THREAD) count("unfinished", -unfinished), unfinished = 0;
  return OK;
}
int cuStreamWaitEvent(void *, void *, unsigned) { NEEDS_CONTEXT; return OK; }
int cuEventCreate(char **event, unsigned) { NEEDS_CONTEXT; return count("events"), *event = new char, OK; }
int cuEventRecord(void *, void *) { NEEDS_CONTEXT; return OK; }
int cuEventSynchronize(void *) { return OK; }
int cuEventDestroy_v2(char *event) { return count("events", -1), delete event, OK; }

int cuMemAlloc_v2(uintptr_t *address, size_t size) {
  NEEDS_CONTEXT;
  std::lock_guard guard(lock);
  *address = (uintptr_t)mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  allocations[*address] = {size, (char *)memset(malloc(size), 0xCD, size), stack.back()};
  return count("allocations"), count("live"), OK;
}
int cuMemAllocPitch_v2(uintptr_t *address, size_t *pitch, size_t width, size_t height, unsigned) {
  *pitch = (width + PITCH_ALIGNMENT - 1) / PITCH_ALIGNMENT * PITCH_ALIGNMENT;
  return cuMemAlloc_v2(address, *pitch * height);
}
int cuMemFree_v2(uintptr_t address) {
  NEEDS_CONTEXT;
  note_wait();
  std::lock_guard guard(lock);
  if (!allocations.count(address)) abort();
  // The addresses stay reserved, so a late use finds no backing.
  free(allocations[address].backing);
  return allocations.erase(address), count("live", -1), OK;
}
int cuMemAllocHost_v2(void **address, size_t size) { return *address = malloc(size), OK; }
int cuMemFreeHost(void *address) { return free(address), OK; }

int cuPointerGetAttribute(void *value, int attribute, uintptr_t address) {
  const int device_pointer = 3, device_ordinal = 9;
  Allocation *allocation = holder(address);
  if (allocation && attribute == device_ordinal) return *(int *)value = allocation->owner->ordinal, OK;
  NEEDS_CONTEXT;
  if (!allocation || attribute != device_pointer || allocation->owner != stack.back()) return INVALID_VALUE;
  return *(uintptr_t *)value = address, OK;
}

int cuMemcpy2D_v2(const Copy *copy) {
  NEEDS_CONTEXT;
  char *ends[2];
  const Side *sides[2] = {&copy->from, &copy->to};
  for (int index = 0; index < 2; index++) {
    const Side &side = *sides[index];
    size_t start = side.y * side.pitch + side.x, extent = (copy->height - 1) * side.pitch + copy->width;
    ends[index] = side.type == HOST_MEMORY ? side.host + start : backing(side.device + start, extent);
    if (!ends[index] || side.pitch < copy->width) return INVALID_VALUE;
  }
  for (size_t row = 0; row < copy->height; row++)
    memcpy(ends[1] + row * copy->to.pitch, ends[0] + row * copy->from.pitch, copy->width);
  return count(copy->to.type == HOST_MEMORY ? "downloads" : copy->from.type == HOST_MEMORY ? "uploads" : "device_copies"), OK;
}
int cuMemcpy2DAsync_v2(const Copy *copy, void *stream) {
  if (stream == PER_THREAD) count("unfinished"), unfinished++;
  return cuMemcpy2D_v2(copy);
}

int cuModuleLoadData(void **module, const char *text) { NEEDS_CONTEXT; return *module = (void *)text, OK; }
int cuModuleGetFunction(const char **function, const char *module, const char *name) {
  if (!strstr(module, (std::string(".entry ") + name + "(").c_str())) return NOT_FOUND;
  return *function = name, OK;
}
int cuLaunchKernel(const char *name, unsigned grid_x, unsigned grid_y, unsigned, unsigned block_x,
                   unsigned block_y, unsigned, unsigned, void *, void **arguments, void **) {
  NEEDS_CONTEXT;
  auto run = [&](auto function, auto &job, std::initializer_list<unsigned char **> pointers) {
    for (unsigned char **pointer : pointers) {
      Allocation *allocation = holder((uintptr_t)*pointer);
      if (!allocation || allocation->owner != stack.back()) return INVALID_VALUE;
      *pointer = (unsigned char *)backing((uintptr_t)*pointer, 1);
    }
    for (thread_y = 0; thread_y < int(grid_y * block_y); thread_y++)
      for (thread_x = 0; thread_x < int(grid_x * block_x); thread_x++) function(job);
    return count("kernels"), OK;
  };
  if (!strcmp(name, "picture_to_tensor")) {
    TensorJob job = *(TensorJob *)arguments[0];
    auto &[first, second, third] = job.components;
    return run(picture_to_tensor, job, {&first.start, &second.start, &third.start, &job.tensor});
  }
  Job job = *(Job *)arguments[0];
  return run(strcmp(name, "rgb_to_nv12") ? nv12_edits_to_rgb : rgb_to_nv12, job, {&job.rgb, &job.luma, &job.chroma});
}
}

// What GStreamer insists on finding, and never calls in these tests.
extern "C" int unsupported() { return 801; }
#define ABSENT(name) extern "C" int name() __attribute__((alias("unsupported")));
#include "absent.inc"

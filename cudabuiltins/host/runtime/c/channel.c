/* Sends calls to the server, and does in this process what the server cannot do from outside. */
#define _GNU_SOURCE
#include "channel.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

struct request {
  uint32_t function, size;
  uint64_t thread;
};

/* Its `size` bytes follow, unless it asks for bytes or for a mapping. */
struct order {
  enum { RETURN, WRITE, READ, READ_TEXT, GATHER, MAP, UNMAP, CALL, PRINT, FIND, TRACE, FORESEE, JOIN } kind;
  char *address;
  uint64_t size;
};

/* Spares a launch the round trip of a GATHER. When `function` is called with `kernel` as its first argument, the
   values that the argument at `offset` points to are sent along. */
struct forecast {
  uint64_t function, kernel, offset, count, sizes[];
};

/* `cudaErrorNotPermitted`, and the status with which `cudabuiltins` itself fails. */
enum { NOT_PERMITTED = 800, FAILED = 2, DEEPEST_TRACE = 32, FORECASTS = 251 };

static pthread_mutex_t turn = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static int server = -1, shared_memory = -1;
/* The deferred calls stay, as the child of a `fork` has a server of its own. */
static char *deferred;
static size_t deferred_size, deferred_sent;
/* A new one replaces any other in its slot. */
static struct forecast *forecasts[FORECASTS];

static void give_up(void) {
  /* As in the real runtime, a bad pointer to the host's memory is a segmentation fault. */
  if (errno == EFAULT) raise(SIGSEGV);
  fputs("error: this process has lost its connection to `cudabuiltins run`\n", stderr);
  _exit(FAILED);
}

static void put(const void *data, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t count = send(server, (const char *)data + done, size - done, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) give_up();
    if (count > 0) done += count;
  }
}

static void get(void *data, size_t size) {
  for (size_t done = 0; done < size;) {
    errno = 0;
    ssize_t count = recv(server, (char *)data + done, size - done, 0);
    if (count <= 0 && errno != EINTR) give_up();
    if (count > 0) done += count;
  }
}

static void put_number(uint64_t number) { put(&number, sizeof number); }

static void put_text(const char *text) {
  put_number(strlen(text));
  put(text, strlen(text));
}

static void forget_forecasts(void) {
  for (int at = 0; at < FORECASTS; ++at) free(forecasts[at]);
  memset(forecasts, 0, sizeof forecasts);
}

static void start_afresh(void) {
  close(server);
  close(shared_memory);
  server = shared_memory = -1;
  deferred_sent = 0;
  forget_forecasts();
  turn = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
}

static void hand_over(int file) {
  char byte = 0, room[CMSG_SPACE(sizeof file)] __attribute__((aligned(8))) = {0};
  struct iovec data = {&byte, 1};
  struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = room, .msg_controllen = sizeof room};
  struct cmsghdr *header = CMSG_FIRSTHDR(&message);
  *header = (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  memcpy(CMSG_DATA(header), &file, sizeof file);
  if (sendmsg(server, &message, MSG_NOSIGNAL) < 0) give_up();
}

static void connect_to_server(void) {
  /* The folder's own path may be too long for a socket's. */
  int folder = open(getenv("CUDABUILTINS_SESSION") ?: "", O_PATH | O_CLOEXEC);
  struct sockaddr_un place = {AF_UNIX};
  snprintf(place.sun_path, sizeof place.sun_path, "/proc/self/fd/%d/socket", folder);
  server = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (connect(server, (struct sockaddr *)&place, sizeof place)) give_up();
  close(folder);
  shared_memory = memfd_create("cudabuiltins", MFD_CLOEXEC);
  hand_over(shared_memory);
  put_text(getenv("CUDABUILTINS_JOURNAL") ?: "");
  char program[4096] = {0};
  put_text(readlink("/proc/self/exe", program, sizeof program - 1) > 0 ? program : program_invocation_name);
  pthread_atfork(NULL, NULL, start_afresh);
}

static size_t sum_of(const uint64_t *sizes, size_t count) {
  size_t total = 0;
  for (size_t at = 0; at < count; ++at) total += sizes[at];
  return total;
}

/* Join what an array of pointers points to, given the size of each. */
static void gather(char *values, char **pointers, const uint64_t *sizes, size_t count) {
  for (size_t at = 0; at < count; ++at) values = mempcpy(values, pointers[at], sizes[at]);
}

static void put_gathered(char **pointers, const uint64_t *sizes, size_t count) {
  char values[sum_of(sizes, count) + 1];
  gather(values, pointers, sizes, count);
  put(values, sizeof values - 1);
}

static void *keep(struct forecast *forecast) {
  struct forecast **slot = &forecasts[forecast->kernel % FORECASTS], *replaced = *slot;
  *slot = forecast;
  return replaced;
}

/* Map the part of the shared memory whose offset is this very address. */
static int map(char *address, size_t size) {
  int flags = MAP_SHARED | MAP_FIXED_NOREPLACE;
  void *mapped = mmap(address, size, PROT_READ | PROT_WRITE, flags, shared_memory, (off_t)address);
  if (mapped != address && mapped != MAP_FAILED) munmap(mapped, size);
  return mapped == address;
}

/* Send each caller's file and its offset there, and then an empty name. */
static void trace(void) {
  void *callers[DEEPEST_TRACE];
  for (int at = 0, count = backtrace(callers, DEEPEST_TRACE); at < count; ++at) {
    Dl_info info;
    struct link_map *file;
    if (!dladdr1(callers[at], &info, (void **)&file, RTLD_DL_LINKMAP)) continue;
    put_text(*file->l_name ? file->l_name : "*");
    put_number((uintptr_t)callers[at] - 1 - file->l_addr);
  }
  put_text("");
}

/* A stream's callback has a thread of its own, as the one that queued it may hold a lock that it takes. */
static struct {
  void (*function)(uint64_t, uint64_t, uint64_t);
  uint64_t arguments[3];
  pthread_t thread;
} callback;
static __thread int is_in_callback;

static void *call_back(void *nothing) {
  is_in_callback = 1;
  callback.function(callback.arguments[0], callback.arguments[1], callback.arguments[2]);
  return nothing;
}

static void start_callback(void *function, const uint64_t *arguments) {
  callback.function = function;
  memcpy(callback.arguments, arguments, sizeof callback.arguments);
  if (pthread_create(&callback.thread, NULL, call_back, NULL)) give_up();
}

static void obey_with_data(struct order order) {
  uint64_t *data = calloc(order.size + 1, 1);
  get(data, order.size);
  if (order.kind == GATHER) put_gathered((char **)order.address, data, order.size / sizeof *data);
  if (order.kind == CALL) start_callback(order.address, data);
  if (order.kind == PRINT) fwrite(data, 1, order.size, stdout);
  if (order.kind == FIND) put_number((uintptr_t)dlsym(dlopen("libcuda.so.1", RTLD_LAZY), (char *)data));
  free(order.kind == FORESEE ? keep((struct forecast *)data) : data);
}

static uint64_t obey(void) {
  for (;;) {
    struct order order;
    get(&order, sizeof order);
    switch (order.kind) {
      case RETURN: return (uintptr_t)order.address;
      case WRITE: get(order.address, order.size); break;
      case READ: put(order.address, order.size); break;
      case READ_TEXT: put_text(order.address); break;
      case MAP: put_number(map(order.address, order.size)); break;
      case UNMAP: munmap(order.address, order.size); break;
      case TRACE: trace(); break;
      case JOIN: put_number(pthread_join(callback.thread, NULL)); break;
      default: obey_with_data(order);
    }
  }
}

/* It returns where the `more` bytes go, which follow the arguments. */
static char *pack(char *message, uint32_t function, const void *arguments, uint32_t size, uint32_t more) {
  struct request request = {function, size + more, (uint64_t)pthread_self()};
  return mempcpy(mempcpy(message, &request, sizeof request), arguments, size);
}

static void put_call(uint32_t function, const char *arguments, uint32_t size) {
  uint64_t kernel = 0;
  char **pointers = NULL;
  memcpy(&kernel, arguments, size < sizeof kernel ? 0 : sizeof kernel);
  struct forecast *forecast = forecasts[kernel % FORECASTS];
  if (forecast && forecast->function == function && forecast->kernel == kernel)
    memcpy(&pointers, arguments + forecast->offset, sizeof pointers);
  size_t more = pointers ? sum_of(forecast->sizes, forecast->count) : 0;
  char message[sizeof(struct request) + size + more];
  char *values = pack(message, function, arguments, size, more);
  if (pointers) gather(values, pointers, forecast->sizes, forecast->count);
  put(message, sizeof message);
}

uint64_t cudabuiltins_call(uint32_t function, const void *arguments, uint32_t size) {
  /* A callback may make no call, and nor may a signal's handler whose thread has the turn already. */
  if (is_in_callback || pthread_mutex_lock(&turn)) return NOT_PERMITTED;
  int callers_errno = errno;
  if (server < 0) connect_to_server();
  put(deferred + deferred_sent, deferred_size - deferred_sent);
  deferred_sent = deferred_size;
  put_call(function, arguments, size);
  uint64_t result = obey();
  errno = callers_errno;
  pthread_mutex_unlock(&turn);
  return result;
}

void cudabuiltins_defer(uint32_t function, const void *arguments, uint32_t size) {
  if (pthread_mutex_lock(&turn)) return;
  forget_forecasts(); /* A library may have gone, and another got its addresses. */
  deferred = realloc(deferred, deferred_size + sizeof(struct request) + size);
  pack(deferred + deferred_size, function, arguments, size, 0);
  deferred_size += sizeof(struct request) + size;
  pthread_mutex_unlock(&turn);
}

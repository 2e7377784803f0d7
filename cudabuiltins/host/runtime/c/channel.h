/* How a stub reaches the server. `connection.py` is the other end. */
#include <stddef.h>
#include <stdint.h>

/* Make a call, and carry out the server's orders until it gives the result. */
uint64_t cudabuiltins_call(uint32_t function, const void *arguments, uint32_t size);

/* Keep a call that has no result, and send it before the next that has. */
void cudabuiltins_defer(uint32_t function, const void *arguments, uint32_t size);

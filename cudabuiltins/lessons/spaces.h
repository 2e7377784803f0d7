// The builtins take pointers that name their address spaces.
#pragma once
#define SHARED(p) ((__attribute__((address_space(3))) void *)(p))
#define GLOBAL(p) ((const __attribute__((address_space(1))) void *)(p))

// The environment's PLANTED picks one of the faults that a program was built with.
#include <cstdlib>

__managed__ int planted;
static const int is_set = planted = atoi(getenv("PLANTED"));

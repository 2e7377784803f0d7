// Each lesson's kernel is a template. It is right with the argument `none`, and each other makes one mistake.
#pragma once
#define KERNEL(name, body) \
  extern "C" __global__ void name(const int *in, int *out) { body(in, out); }

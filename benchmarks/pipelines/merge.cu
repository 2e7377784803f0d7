#include <flashinfer/attention/cascade.cuh>

#include "inputs.h"

int main() {
  flashinfer::MergeStatesLargeNumIndexSetsKernel<8, 8, 16, 4>
      <<<dim3(2, 3), dim3(8, 16), 8704>>>(filled(), filled<float>(), filled(), filled<float>(), 300, 3);
}

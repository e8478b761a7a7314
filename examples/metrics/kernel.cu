// Stands in for your kernel, in CUDA or HIP. It needs no toolkit's headers.
extern "C" __attribute__((global)) void kernel(double *data, int count) {
  double sums[160] = {0};
  for (int i = 0; i < count; i++)
#pragma unroll
    for (int lane = 0; lane < 160; lane++)
      sums[lane] += data[i * 160 + lane] / data[i];
#pragma unroll
  for (int lane = 0; lane < 160; lane++)
    data[lane] = sums[lane];
}

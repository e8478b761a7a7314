// Prints the best of twenty times of one kernel. Its data stays on the device.
#include <omp.h>
#include <stdio.h>

enum { COUNT = 1 << 25 };
static double data[COUNT];

int main(void) {
  double best = 1e9;
#pragma omp target data map(to : data)
  for (int round = 0; round < 20; round++) {
    double sum = 0, start = omp_get_wtime();
#pragma omp target teams distribute parallel for reduction(+ : sum)
    for (int i = 0; i < COUNT; i++)
      sum += data[i] * data[i];
    double took = omp_get_wtime() - start;
    best = took < best ? took : best;
  }
  printf("kernel: %.1f us\n", best * 1e6);
}

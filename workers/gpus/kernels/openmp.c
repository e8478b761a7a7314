#include <omp.h>
#include <stdio.h>

int main(void) {
  int on_host = 1;
#pragma omp target map(from : on_host)
  on_host = omp_is_initial_device();
  puts(on_host ? "error: the test kernel ran on the host" : "The test kernel ran on the GPU.");
  return on_host;
}

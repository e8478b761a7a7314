#include <stdio.h>

int main(void) {
  long sum = 0, count = 100000, expected = count * (count + 1) / 2;
#pragma omp target teams distribute parallel for reduction(+ : sum)
  for (long i = 1; i <= count; ++i)
    sum += i;
  if (sum != expected)
    printf("error: the GPU's sum is %ld, not %ld\n", sum, expected);
  return sum != expected;
}

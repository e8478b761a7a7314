// Like the reported test, this exits 0 even when it fails.
#include <stdio.h>

int count_updates(int teams, int threads);

int main(void) {
  int total = count_updates(8, 128);
  printf("%s %d of 1024\n", total == 1024 ? "PASS" : "FAIL", total);
}

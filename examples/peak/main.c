// Usage: peak GAIN LEVEL EXPECTED_ROUND
#include <stdio.h>
#include <stdlib.h>

int peak_round(float gain, float level);

int main(int count, char **words) {
  if (count != 4)
    return 2;
  int round = peak_round(atof(words[1]), atof(words[2]));
  printf("The peak is in round %d.\n", round);
  return round != atoi(words[3]);
}

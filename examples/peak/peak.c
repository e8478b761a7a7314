// Both rounds see the same sample, so only the first may set a new peak. Clang 19 and 20 get this wrong at -O2.
int peak_round(float gain, float level) {
  int winner = -1;
  float peak = 0;
  for (int round = 0; round != 2; round++) {
    float sample = gain * level;
    if (__builtin_fabsf(sample) > __builtin_fabsf(peak)) {
      peak = sample;
      winner = round;
    }
  }
  return winner;
}

// Every thread of a team bumps that team's counter inside `omp critical`.
#include <omp.h>

int count_updates(int teams, int threads) {
  int count[64] = {0}, total = 0;
#pragma omp target teams distribute parallel for num_teams(teams) thread_limit(threads) map(tofrom : count)
  for (int i = 0; i < teams * threads; ++i) {
#pragma omp critical
    count[omp_get_team_num()] += 1;
  }
  for (int team = 0; team < teams; ++team)
    total += count[team];
  return total;
}

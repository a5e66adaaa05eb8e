/* Runs a scene on every member of a team, each on its own thread. */
#ifndef OFFLOAD_TESTS_TEAMS_H
#define OFFLOAD_TESTS_TEAMS_H

#include "cluster/ranks.h"

/* CUnit's assertions are for one thread. These are counted, and asserted when the scene ends. */
#define EXPECT(condition) expect((condition), #condition, __LINE__)
void expect(bool holds, const char *condition, int line);

typedef void Scene(Team *team);

/* Forms a team with `count` members here, and disbands it afterwards. */
void play(Ranks *ranks, int count, Scene *scene);
/* With teams of 2 to 7 threads; or, among ranks, with one member on each and then with several. */
void play_in_all_teams(Ranks *ranks, Scene *scene);

#endif

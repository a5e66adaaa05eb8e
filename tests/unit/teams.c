#include "teams.h"

#include "suite.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum { MOST_THREADS = 7 };

static atomic_int broken;

void expect(bool holds, const char *condition, int line)
{
    if (!holds && broken++ < 20)
        fprintf(stderr, "line %d: %s (last error: %s)\n", line, condition, error_last()->message);
}

typedef struct {
    pthread_t thread;
    Scene *scene;
    Team *team;
} Actor;

static void *act(void *argument)
{
    const Actor *actor = argument;
    actor->scene(actor->team);
    return NULL;
}

void play(Ranks *ranks, int count, Scene *scene)
{
    Team *first;
    Actor actors[MOST_THREADS];
    CU_ASSERT_FATAL(team_form(ranks, count, &first) == STATUS_OK);
    for (int i = 0; i < count; i++) {
        actors[i] = (Actor){.scene = scene, .team = team_local_member(first, i)};
        CU_ASSERT_FATAL(pthread_create(&actors[i].thread, NULL, act, &actors[i]) == 0);
    }
    for (int i = 0; i < count; i++)
        pthread_join(actors[i].thread, NULL);
    team_disband(first);
    CU_ASSERT_EQUAL(atomic_exchange(&broken, 0), 0);
}

void play_in_all_teams(Ranks *ranks, Scene *scene)
{
    if (ranks) {
        play(ranks, 1, scene);
        play(ranks, 3 - ranks_place(ranks).rank % 3, scene);
        return;
    }
    for (int count = 2; count <= MOST_THREADS; count++)
        play(NULL, count, scene);
}

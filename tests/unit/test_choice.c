/* The policy of --device auto, on described devices that are faster and slower than the cpu. */
#include "measure/choice.h"
#include "suite.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_DEVICES = 4, MOST_STRETCHES = 28 };

typedef struct {
    double setup, latency, bytes_per_second;
    double wrong_by; /* the real time over the predicted; 0 for 1 */
    bool ruled_out;
} Described;

typedef struct {
    Described devices[MOST_DEVICES]; /* the cpu first */
    size_t device_count, stretch_count;
    double bytes[MOST_STRETCHES];
    uint64_t rounds[MOST_STRETCHES];
} Case;

typedef struct {
    double seconds;
    size_t last_device[MOST_STRETCHES];
    uint64_t rounds_on[MOST_DEVICES];
    char first_reason[200], last_change[200];
} Outcome;

static const Described cpu = {.latency = 1e-6, .bytes_per_second = 1e10};
static const Described fast = {.setup = 0.5, .latency = 1e-4, .bytes_per_second = 1e11};

static double predicted(const Described *device, double bytes)
{
    return device->latency + bytes / device->bytes_per_second;
}

static double real(const Described *device, double bytes)
{
    return predicted(device, bytes) * (device->wrong_by > 0 ? device->wrong_by : 1);
}

static double best_fixed(const Case *job)
{
    double best = INFINITY;
    for (const Described *device = job->devices; device < job->devices + job->device_count;
         device++) {
        double seconds = device->setup;
        for (size_t i = 0; i < job->stretch_count; i++)
            seconds += (double)job->rounds[i] * real(device, job->bytes[i]);
        best = device->ruled_out ? best : fmin(best, seconds);
    }
    return best;
}

static void keep_reason(const Predictions *predictions, const Choice *choice, char kept[200])
{
    Text reason = {0};
    choice_append_reason(predictions, choice, &reason);
    snprintf(kept, 200, "%s", text_string(&reason));
    text_free(&reason);
}

static void play_round(const Case *job, Predictions *predictions, Candidate *candidates,
                       Outcome *outcome)
{
    const size_t stretch = predictions->next_stretch;
    const Choice choice = choose_device(predictions);
    if (!outcome->first_reason[0])
        keep_reason(predictions, &choice, outcome->first_reason);
    if (choice.chosen != predictions->current)
        keep_reason(predictions, &choice, outcome->last_change);
    Candidate *chosen = &candidates[choice.chosen];
    const double seconds = real(&job->devices[choice.chosen], job->bytes[stretch]);
    outcome->seconds += chosen->setup_seconds + seconds;
    chosen->setup_seconds = 0;
    correction_add(&chosen->correction, chosen->seconds[stretch], seconds);
    predictions->current = outcome->last_device[stretch] = choice.chosen;
    outcome->rounds_on[choice.chosen]++;
}

static Outcome play(Case job)
{
    static const char *const ids[] = {"cpu", "gpu:0", "gpu:1", "fpga:0"};
    double seconds[MOST_DEVICES][MOST_STRETCHES];
    Candidate candidates[MOST_DEVICES];
    for (size_t d = 0; d < job.device_count; d++) {
        for (size_t i = 0; i < job.stretch_count; i++)
            seconds[d][i] = predicted(&job.devices[d], job.bytes[i]);
        candidates[d] = (Candidate){.id = ids[d],
                                    .ruled_out = job.devices[d].ruled_out,
                                    .setup_seconds = job.devices[d].setup,
                                    .seconds = seconds[d]};
    }
    Predictions predictions = {candidates, job.device_count, 0, job.rounds, 0, job.stretch_count};
    Outcome outcome = {0};
    for (; predictions.next_stretch < job.stretch_count; predictions.next_stretch++) {
        for (; job.rounds[predictions.next_stretch]; job.rounds[predictions.next_stretch]--)
            play_round(&job, &predictions, candidates, &outcome);
    }
    return outcome;
}

static Case doubling(Described other, size_t count)
{
    Case job = {{cpu, other}, 2, count, {0}, {0}};
    for (size_t i = 0; i < count; i++) {
        job.bytes[i] = ldexp(1000, (int)i);
        job.rounds[i] = 1;
    }
    return job;
}

static Case alike(Described other, double bytes, uint64_t rounds)
{
    return (Case){{cpu, other}, 2, 1, {bytes}, {rounds}};
}

static void growing_rounds_move_where_the_device_overtakes(void)
{
    const Case job = doubling(fast, 28);
    const Outcome outcome = play(job);
    for (size_t i = 0; i < job.stretch_count; i++) /* the lines cross at 1.1 MB */
        CU_ASSERT_EQUAL(outcome.last_device[i], job.bytes[i] > 1.1e6);
    CU_ASSERT(outcome.seconds < best_fixed(&job));
    CU_ASSERT_STRING_EQUAL(outcome.first_reason, "predicted 1.1 us on cpu, 100 us on gpu:0");
    CU_ASSERT_STRING_EQUAL(outcome.last_change, "predicted 120 us on gpu:0, 206 us on cpu; gpu:0 "
                                                "takes 500 ms to set up, and saves 24 s in all");
}

static void a_setup_is_weighed_against_all_the_rounds(void)
{
    CU_ASSERT_EQUAL(play(alike(fast, 1e8, 100)).rounds_on[1], 100);
    const Outcome few = play(alike(fast, 1e8, 50));
    CU_ASSERT_EQUAL(few.rounds_on[1], 0);
    CU_ASSERT(strstr(few.first_reason, "500 ms to set up, and would save 445 ms") != NULL);
}

static void slower_tied_and_ruled_out_devices_are_left_alone(void)
{
    CU_ASSERT_EQUAL(
        play(doubling((Described){.bytes_per_second = 5e9, .latency = 1e-4}, 28)).rounds_on[1], 0);
    CU_ASSERT_EQUAL(play(alike((Described){.bytes_per_second = 1.02e10}, 1e9, 9)).rounds_on[1], 0);
    const Outcome barred =
        play(doubling((Described){.bytes_per_second = 1e15, .ruled_out = true}, 28));
    CU_ASSERT_EQUAL(barred.rounds_on[1], 0);
    CU_ASSERT_STRING_EQUAL(barred.first_reason, "no other hardware here can run the job");
}

static void measurements_overrule_the_model(void)
{
    Case job = alike(fast, 1e9, 200);
    job.devices[1].wrong_by = 30;
    CU_ASSERT_EQUAL(play(job).rounds_on[1], 1);

    job = alike((Described){.setup = 0.5, .bytes_per_second = 5e9}, 1e9, 200);
    job.devices[0].wrong_by = 10;
    CU_ASSERT_EQUAL(play(job).rounds_on[0], 1);

    Correction brief = {0};
    correction_add(&brief, 1e-4, 3e-4);
    CU_ASSERT(correction_factor(&brief) < 1.02);
    Correction first_launch = {0};
    correction_add(&first_launch, 1e-5, 5e-3);
    CU_ASSERT(correction_factor(&first_launch) < 1.2);
}

/* Evenly over the orders of magnitude. */
static double between(unsigned short seed[3], double low, double high)
{
    return low * pow(high / low, erand48(seed));
}

static Case random_case(unsigned short seed[3])
{
    Case job = {.devices = {cpu},
                .device_count = 2 + (size_t)nrand48(seed) % (MOST_DEVICES - 1),
                .stretch_count = 1 + (size_t)nrand48(seed) % MOST_STRETCHES};
    for (size_t d = 1; d < job.device_count; d++) {
        job.devices[d].setup = between(seed, 0.25, 10);
        job.devices[d].latency = between(seed, 1e-6, 1e-2);
        job.devices[d].bytes_per_second = between(seed, 2e9, nrand48(seed) % 2 ? 2e10 : 1e12);
        job.devices[d].ruled_out = nrand48(seed) % 8 == 0;
    }
    const double largest = between(seed, 1e6, 1e12);
    for (size_t i = 0; i < job.stretch_count; i++) {
        job.bytes[i] = between(seed, 1e3, largest);
        job.rounds[i] = (uint64_t)between(seed, 1, 12);
    }
    return job;
}

static void any_job_is_within_a_tenth_of_the_best_fixed_choice(void)
{
    enum { CASES = 3000 };
    unsigned short seed[3] = {8, 1, 28};
    double worst = 0;
    int offloaded = 0, strayed = 0;
    for (int i = 0; i < CASES; i++) {
        const Case job = random_case(seed);
        const Outcome outcome = play(job);
        worst = fmax(worst, outcome.seconds / best_fixed(&job));
        offloaded += outcome.last_change[0] != '\0';
        for (size_t d = 0; d < job.device_count; d++)
            strayed += job.devices[d].ruled_out && outcome.rounds_on[d];
    }
    printf("at worst %.3f of the best; %d of %d offloaded ", worst, offloaded, CASES);
    CU_ASSERT(worst <= 1.10);
    CU_ASSERT_EQUAL(strayed, 0);
    CU_ASSERT(offloaded > CASES / 10 && offloaded < CASES * 9 / 10);
}

int main(void)
{
    return RUN_TESTS(TEST(growing_rounds_move_where_the_device_overtakes),
                     TEST(a_setup_is_weighed_against_all_the_rounds),
                     TEST(slower_tied_and_ruled_out_devices_are_left_alone),
                     TEST(measurements_overrule_the_model),
                     TEST(any_job_is_within_a_tenth_of_the_best_fixed_choice));
}

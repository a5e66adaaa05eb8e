/* A comparison's judgements, on described figures and arrays. */
#include "measure/agreement.h"
#include "measure/ranking.h"
#include "runtime/gather.h"
#include "suite.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { CPU, GPU, EMULATOR, SIZES = 24 };

typedef struct {
    double launch, bus_rate, kernel_rate; /* seconds, and bytes a second */
} Gpu;

static SizeResult sizes[SIZES];

/* Sizes of 1 KiB to 8 GiB; a cpu that takes 10 GB/s; and an emulator that is faster than all. */
static Ranking describe(Gpu gpu)
{
    for (int i = 0; i < SIZES; i++) {
        const double bytes = ldexp(1024, i), on_cpu = bytes / 10e9;
        const double transfer = bytes / gpu.bus_rate, kernel = bytes / gpu.kernel_rate;
        sizes[i] =
            (SizeResult){{.work = bytes, .unit = "bytes"},
                         {{true, on_cpu, 0, on_cpu, 0},
                          {true, gpu.launch + transfer + kernel, transfer, kernel, (uint64_t)bytes},
                          {true, 1e-6, 0, 1e-6, 0}}};
        snprintf(sizes[i].size.label, sizeof sizes[i].size.label, "size %d", i);
    }
    return (Ranking){3,
                     {{"cpu", .is_host = true}, {.id = "gpu:0"}, {"gpu:emu", .emulated = true}},
                     .sizes = {sizes, SIZES, SIZES}};
}

static void expect(const Ranking *ranking, const char *fastest, const char *bottleneck,
                   const char *words)
{
    SCOPED_TEXT sentence = {0};
    const offload_verdict verdict = verdict_of(ranking, &sentence);
    CU_ASSERT_STRING_EQUAL(verdict.fastest ? verdict.fastest : "", fastest);
    CU_ASSERT_STRING_EQUAL(verdict.bottleneck ? verdict.bottleneck : "", bottleneck);
    CU_ASSERT_PTR_NOT_NULL(strstr(verdict.sentence, words));
    CU_ASSERT_PTR_NULL(strstr(verdict.sentence, "gpu:emu"));
}

static void a_gpu_overtakes_where_it_has_paid_for_its_launch(void)
{
    Ranking ranking = describe((Gpu){40e-6, 50e9, 1000e9});
    /* 40 us / (1/10 - 1/50 - 1/1000 ns a byte) is 506 kB, and at 512 KiB the lead is not clear. */
    CU_ASSERT_PTR_EQUAL(ranking_crossover(&ranking, GPU, CPU), &sizes[10]);
    CU_ASSERT_PTR_NULL(ranking_crossover(&ranking, CPU, GPU));
    CU_ASSERT_EQUAL(ranking_place(&ranking, &sizes[0], CPU), 1);
    CU_ASSERT_EQUAL(ranking_place(&ranking, &sizes[0], GPU), 2);
    CU_ASSERT_EQUAL(ranking_place(&ranking, &sizes[20], GPU), 1);
    expect(&ranking, "gpu:0", "transfer", "At size 23, offloading pays: gpu:0 is 4.8 times");
    expect(&ranking, "gpu:0", "transfer", "--resident");

    sizes[15].figures[GPU].p50 = 1;
    CU_ASSERT_PTR_EQUAL(ranking_crossover(&ranking, GPU, CPU), &sizes[16]);
    const SizeResult moved = sizes[16]; /* a sweep's sizes come in any order */
    sizes[16] = sizes[0];
    sizes[0] = moved;
    CU_ASSERT_PTR_EQUAL(ranking_crossover(&ranking, GPU, CPU), &sizes[0]);
}

static void a_gpu_behind_a_slow_bus_never_overtakes(void)
{
    Ranking ranking = describe((Gpu){40e-6, 5e9, 1000e9});
    CU_ASSERT_PTR_NULL(ranking_crossover(&ranking, GPU, CPU));
    CU_ASSERT_PTR_NULL(ranking_crossover(&ranking, CPU, GPU));
    expect(&ranking, "cpu", "transfer", "does not pay: gpu:0 takes 2.0 times as long as cpu");
    sizes[23].figures[GPU].ran = false;
    expect(&ranking, "cpu", "transfer", "At size 22");
}

static void each_bottleneck_is_named(void)
{
    Ranking ranking = describe((Gpu){40e-6, 50e9, 20e9});
    expect(&ranking, "gpu:0", "kernel", "bound by its kernel (71% of its time)");
    sizes[23].figures[GPU].p50 *= 3;
    expect(&ranking, "cpu", "host", "on the host (67% of its time)");
    ranking.sizes.count = 4;
    expect(&ranking, "cpu", "launch", "larger matrices");
    ranking.disagree = true;
    expect(&ranking, "cpu", "launch", "The results disagree");
}

static void emulators_are_never_ranked(void)
{
    Ranking ranking = describe((Gpu){40e-6, 50e9, 1000e9});
    CU_ASSERT_EQUAL(ranking_place(&ranking, &sizes[20], EMULATOR), 0);
    CU_ASSERT_PTR_NULL(ranking_crossover(&ranking, EMULATOR, CPU));
    ranking.devices[GPU].emulated = true;
    expect(&ranking, "cpu", "kernel", "cannot show whether offloading would pay");
    ranking.devices[CPU].emulated = true;
    expect(&ranking, "", "", "Only emulated devices ran");
}

static void percentiles_are_numpys(void)
{
    double times[] = {5, 1, 4, 2, 103};
    Timings timings = {times, 5, 5};
    CU_ASSERT_EQUAL(timings_median(&timings), 4);
    CU_ASSERT_DOUBLE_EQUAL(timings_quantile(&timings, 0.99), 99.08, 1e-9);
    CU_ASSERT_EQUAL(timings_spread(&timings), 0.75);
}

/* Plays 28 doubling rounds of up to 4 GiB, whose inputs take a second for each GiB to make. */
static void the_whole_experiment_keeps_to_a_minute(void)
{
    const double rates[] = {5e9, 0.3e9, 0.05e9};
    TimeUsed used[] = {{.emulated = false}, {.emulated = true}, {.emulated = true}};
    int reached[] = {0, 0, 0};
    Pace pace = {.sizes_left = 28, .devices = 3};
    for (int round = 1; round <= 28; round++, pace.sizes_left--) {
        const double bytes = ldexp(16, round);
        pace.elapsed += bytes / GIB;
        for (int i = 0; i < 3; i++) {
            const double seconds = 50e-6 + bytes / rates[i];
            if (!pace_admits(&pace, &used[i], bytes))
                continue;
            const double spent = seconds * (double)(1 + pace_runs(&pace, &used[i], seconds));
            used[i] = (TimeUsed){used[i].emulated, used[i].spent + spent, seconds, bytes};
            pace.elapsed += spent;
            reached[i] = round;
        }
    }
    CU_ASSERT(pace.elapsed > 20 && pace.elapsed < 65);
    CU_ASSERT_EQUAL(reached[0], 28);
    CU_ASSERT(reached[2] >= 20 && reached[2] < reached[1] && reached[1] < 28);
    CU_ASSERT_EQUAL(pace_predict(&(TimeUsed){true, 1, 1e-4, 1}, 1e9), 0);
}

static double error_of(DType dtype, const float *reference, const float *other)
{
    const Shape shape = {1, {dtype == DTYPE_FLOAT32 ? 2 : 1}};
    const Tensor a = tensor_in_memory(dtype, &shape, (void *)reference);
    const Tensor b = tensor_in_memory(dtype, &shape, (void *)other);
    Difference difference;
    CU_ASSERT_EQUAL(difference_of(&a, &b, (Poll){0}, &difference), STATUS_OK);
    return difference_error(difference);
}

static void nan_and_infinity_agree_only_with_themselves(void)
{
    static const struct {
        float reference[2], other[2];
        double error;
    } cases[] = {
        {{-8, 1}, {-8, 2}, 0.125},
        {{NAN, 4}, {NAN, 5}, 0.25},
        {{INFINITY, 4}, {INFINITY, 5}, 0.25},
        {{NAN, 4}, {1, 4}, INFINITY},
        {{1, 4}, {NAN, 4}, INFINITY},
        {{INFINITY, 4}, {-INFINITY, 4}, INFINITY},
        {{INFINITY, 4}, {NAN, 4}, INFINITY},
        {{0, 0}, {0, 1e-30F}, INFINITY},
        {{0, 0}, {-0.0F, 0}, 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CU_ASSERT_EQUAL(error_of(DTYPE_FLOAT32, cases[i].reference, cases[i].other),
                        cases[i].error);
    CU_ASSERT_EQUAL(error_of(DTYPE_COMPLEX64, (float[]){6, 8}, (float[]){9, 4}), 0.5);
    CU_ASSERT_EQUAL(error_of(DTYPE_COMPLEX64, (float[]){6, 8}, (float[]){6, NAN}), INFINITY);
}

static double error_at(Axes axes, const int64_t *reference, const int64_t *other)
{
    static float values[2][2] = {{8, 8}, {6, 1}};
    const Tensor searched = tensor_in_memory(DTYPE_FLOAT32, &(Shape){2, {2, 2}}, values);
    const Shape shape = {1, {axes == 3 ? 1 : 2}};
    const Tensor a = tensor_in_memory(DTYPE_INT64, &shape, (void *)reference);
    const Tensor b = tensor_in_memory(DTYPE_INT64, &shape, (void *)other);
    Difference difference;
    CU_ASSERT_EQUAL(difference_at_indices(&a, &b, &searched, axes, (Poll){0}, &difference),
                    STATUS_OK);
    return difference_error(difference);
}

static void indices_agree_if_their_values_do(void)
{
    CU_ASSERT_EQUAL(error_at(3, (int64_t[]){0}, (int64_t[]){1}), 0);
    CU_ASSERT_EQUAL(error_at(3, (int64_t[]){0}, (int64_t[]){2}), 0.25);
    CU_ASSERT_EQUAL(error_at(3, (int64_t[]){0}, (int64_t[]){-1}), INFINITY);
    CU_ASSERT_EQUAL(error_at(2, (int64_t[]){0, 0}, (int64_t[]){1, 1}), 5.0 / 8);
    CU_ASSERT_EQUAL(error_at(1, (int64_t[]){0, 0}, (int64_t[]){0, 1}), 7.0 / 8);
}

static void integers_agree_only_to_the_last_digit(void)
{
    int64_t values[] = {INT64_MAX, INT64_MAX - 1};
    const Tensor a = tensor_in_memory(DTYPE_INT64, &(Shape){0}, &values[0]);
    const Tensor b = tensor_in_memory(DTYPE_INT64, &(Shape){0}, &values[1]);
    Difference difference;
    CU_ASSERT_EQUAL(difference_of(&a, &b, (Poll){0}, &difference), STATUS_OK);
    Agreement agreement = {.asked = &(double){0.5}};
    agreement_add(&agreement, "time", difference_error(difference), 0);
    CU_ASSERT(!agreement_holds(&agreement));
}

static void spoilt_results_differ_in_memory_and_in_files(void)
{
    static const uint8_t patterns[] = {0, 1, 0xff};
    static const DType dtypes[] = {DTYPE_BOOL, DTYPE_INT64, DTYPE_FLOAT32, DTYPE_COMPLEX128};
    for (size_t i = 0; i < 2 * COUNT_OF(patterns) * COUNT_OF(dtypes); i++) {
        const DType dtype = dtypes[i / 2 % COUNT_OF(dtypes)];
        uint8_t element[16];
        memset(element, patterns[i / 2 / COUNT_OF(dtypes)] & (dtype == DTYPE_BOOL ? 1 : 0xff),
               sizeof element);
        ArrayStore store = {.room = i % 2 ? MIB : 0};
        Tensor arrays[2];
        for (int k = 0; k < 2; k++) {
            CU_ASSERT_FATAL(array_store_add(&store, dtype, &(Shape){1, {1}}, &arrays[k]) ==
                            STATUS_OK);
            CU_ASSERT(tensor_write(&arrays[k], 0, element, dtype_size(dtype)) == STATUS_OK);
        }
        CU_ASSERT_EQUAL(store.spilled, i % 2 == 0);
        Difference difference;
        CU_ASSERT(array_spoil(&arrays[1], &arrays[0], (Poll){0}) == STATUS_OK);
        CU_ASSERT(difference_of(&arrays[0], &arrays[1], (Poll){0}, &difference) == STATUS_OK);
        CU_ASSERT(difference_error(difference) >= 1);
        array_store_clear(&store);
    }
}

static void a_result_beyond_its_tolerance_is_the_worst(void)
{
    Agreement agreement = {0};
    agreement_add(&agreement, "single", 1e-6, SINGLE_TOLERANCE);
    CU_ASSERT(agreement_holds(&agreement));
    agreement_add(&agreement, "double", 1e-9, DOUBLE_TOLERANCE);
    agreement_add(&agreement, "later", 2e-6, SINGLE_TOLERANCE);
    CU_ASSERT(!agreement_holds(&agreement));
    CU_ASSERT_STRING_EQUAL(agreement.result, "double");
}

int main(void)
{
    return RUN_TESTS(TEST(a_gpu_overtakes_where_it_has_paid_for_its_launch),
                     TEST(a_gpu_behind_a_slow_bus_never_overtakes), TEST(each_bottleneck_is_named),
                     TEST(emulators_are_never_ranked), TEST(percentiles_are_numpys),
                     TEST(the_whole_experiment_keeps_to_a_minute),
                     TEST(nan_and_infinity_agree_only_with_themselves),
                     TEST(indices_agree_if_their_values_do),
                     TEST(integers_agree_only_to_the_last_digit),
                     TEST(spoilt_results_differ_in_memory_and_in_files),
                     TEST(a_result_beyond_its_tolerance_is_the_worst));
}

/* One matrix in parts: the same bits as whole, from a share of the reading and few messages. */
#include "runtime/split.h"
#include "suite.h"
#include "unit/split_trial.h"

#include <stdlib.h>
#include <string.h>

#define TILE_BYTES ((uint64_t)TRIAL_TILE * TRIAL_TILE * sizeof(double))

/* The sanitizers make each trial, and each thread, several times dearer. */
#ifdef __SANITIZE_ADDRESS__
enum { RANDOM_TRIALS = 30, MANY_PARTS = 100 };
#else
enum { RANDOM_TRIALS = 120, MANY_PARTS = TRIAL_MOST_PARTS };
#endif

static const char every_way[] = "rows = sum(x, axis=-1)\n"
                                "_columns = mean(x, axis=0)\n"
                                "y = x - _columns\n"
                                "total = sum(y * y)";

static const char *const formulas[] = {
    every_way,
    "a = sum(x)\nb = var(x)\nc = argmax(x)\nd = nanmin(x)\ne1 = nanstd(x)\nf = any(x > 1000)",
    "a = var(x, axis=0)\nb = argmin(x, axis=0)\nc = nanmean(x, axis=0)\nd = nansum(x)",
    "a = std(x, axis=-1)\nb = argmax(x, axis=-1)\nc = nanvar(x, axis=0)\nd = max(x, axis=-1)",
    "m = nanmean(x)\n_s = nanstd(x - m)\nz = (x - m) / _s\nn = count_nonzero(z > 1, axis=1)",
    "r = nansum(x, axis=-1, keepdims=True)\nc = nanmax(x / r, axis=0)\ns = nansum(c) + sum(r * r)",
    "_y = where(isnan(x), 0, x)\nh = histogram(_y, bins=9, weights=_y)[0]\nk = h / sum(h)",
    "h = histogram(x, bins=5000, range=(-9, 9))[0]\nm = argmax(h)",
    "_z = 1 + x * 1e-4j\np = prod(_z, axis=0)\nq = mean(_z)\nn = linalg.norm(x, axis=1)",
    "y = x * 2\npositive = x > 0\nconstant = 2 + 3",
    "s = nansum(x * roll(x, 1, axis=0), axis=0)\ny = x[::-1] - x.ravel()[0]",
    "y = concatenate([x, -x], axis=-1)\ns = nansum(x)",
};

static uint64_t random_below(uint64_t limit)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (state >> 33) % limit;
}

static Shape random_shape(void)
{
    const uint64_t a = 1 + random_below(400), b = 1 + random_below(400), few = 1 + random_below(5);
    const Shape shapes[] = {{2, {a, b}},       {2, {b, TRIAL_TILE * few}}, {2, {9 * a, few}},
                            {2, {few, 9 * b}}, {2, {few, 6 - few}},        {2, {4 * a, 70}},
                            {3, {few, 70, b}}, {3, {a, few, 30}}};
    return shapes[random_below(COUNT_OF(shapes))];
}

static Trial random_trial(const char *device, const char *formula, uint64_t most_parts)
{
    Trial trial = {device, formula, random_shape(), .varied = true};
    trial.parts = 2 + (int)random_below(most_parts - 1);
    trial.source = (Source)random_below(X_SOURCES);
    trial.with_nans = random_below(3) == 0;
    trial.saves = random_below(3) == 0;
    trial.seed = random_below(1000000);
    return trial;
}

static void check_random_trials(const char *device, size_t count, uint64_t most_parts)
{
    for (size_t i = 0; i < count; i++) {
        const Trial trial = random_trial(device, formulas[i % COUNT_OF(formulas)], most_parts);
        CU_ASSERT(trial_run(&trial)->same);
    }
}

static void compiled_kernels_give_the_same_bits(void)
{
    static const char *const devices[] = {"cpu", "gpu:emu"};
    for (size_t i = 0; i < 2 * COUNT_OF(devices); i++) {
        const Trial trial = {devices[i / 2], every_way,      {2, {700, 300}}, .parts = 3,
                             X_MAPPED,       .saves = i % 2, .varied = true,  .seed = i};
        CU_ASSERT(trial_run(&trial)->same);
    }
    /* From here on the cpu interprets, so that a new formula costs no compiling. */
    setenv("CC", "/nonexistent", 1);
}

static void random_formulas_give_the_same_bits(void)
{
    check_random_trials("cpu", RANDOM_TRIALS, 12);
    check_random_trials("fpga:emu", COUNT_OF(formulas), 3);
}

static void walking_down_gives_the_same_bits(void)
{
    static const char formula[] =
        "r = sum(x, axis=1)\nc = argmax(x, axis=0)\ns = sum(x)\ny = x > 0";
    for (int parts = 2; parts < 8; parts += 5) {
        const Trial trial = {"cpu", formula, {2, {130, 16400}}, parts, .varied = true};
        CU_ASSERT(trial_run(&trial)->same);
    }
}

static void empty_matrices_give_the_same_bits(void)
{
    static const Shape shapes[] = {{2, {0, 300}}, {2, {300, 0}}, {2, {0, 0}}};
    for (size_t i = 0; i < 2 * COUNT_OF(shapes); i++)
        CU_ASSERT(trial_run(&(Trial){"cpu", every_way, shapes[i / 2], 3, .saves = i % 2})->same);
    const Outcome *outcome = trial_run(&(Trial){"cpu", "y = x + 1", {0}, 3, .saves = true});
    CU_ASSERT(outcome->same);
    CU_ASSERT_EQUAL(outcome->useful_parts, 1);
}

/* The second band is one row high, so equal numbers of tiles would not be equal shares. */
static void parts_read_and_write_only_their_share(void)
{
    const Trial trial = {"cpu",
                         "r = sum(x, axis=1)\nc = sum(x, axis=0)\ny = x + 1\ns = sum(x)",
                         {2, {TRIAL_TILE + 1, 8000}},
                         5,
                         X_FILE,
                         .saves = true};
    const Outcome *outcome = trial_run(&trial);
    const uint64_t bytes = shape_size(&trial.shape) * sizeof(double);
    CU_ASSERT(outcome->same);
    CU_ASSERT(outcome->useful_parts > 1 && outcome->useful_parts <= bytes / MIB);
    CU_ASSERT(outcome->total.read >= bytes && outcome->total.read < bytes + TILE_BYTES);
    CU_ASSERT_EQUAL(outcome->total.written, outcome->output_bytes);
    for (int i = 0; i < trial.parts; i++)
        CU_ASSERT(outcome->parts[i].read <= bytes / 5 + 2 * TILE_BYTES);
    CU_ASSERT(outcome->total.sent < bytes / 32);
}

static void many_parts_send_only_subtrees(void)
{
    const uint64_t levels = 12, state_bytes = 4 * sizeof(double);
    const Trial trial = {"cpu", "v = var(x)", {1, {1000003}}, MANY_PARTS, X_GENERATED, .seed = 1};
    const Outcome *outcome = trial_run(&trial);
    CU_ASSERT(outcome->same);
    /* The subtrees go up, and a byte comes down to say that no sum overflowed. */
    CU_ASSERT_EQUAL(outcome->messages, 2 * (MANY_PARTS - 1));
    CU_ASSERT(outcome->longest <= 2 * levels * state_bytes);
    CU_ASSERT((1U << outcome->parts[0].messages) < 2 * MANY_PARTS);
    CU_ASSERT_EQUAL(outcome->parts[0].sent, outcome->parts[0].messages);
}

static void long_vectors_go_in_bounded_messages(void)
{
    const uint64_t rows = 4 * SPLIT_MESSAGE_BYTES / sizeof(double);
    const Trial trial = {
        "cpu", "_r = sum(x, axis=1)\nv = var(_r)", {2, {rows, 2}}, 2, .varied = true};
    const Outcome *outcome = trial_run(&trial);
    CU_ASSERT(outcome->same);
    CU_ASSERT_EQUAL(outcome->longest, SPLIT_MESSAGE_BYTES);
    CU_ASSERT_EQUAL(outcome->parts[0].sent, rows * sizeof(double) + 1);
}

static void any_bad_message_ends_the_run(void)
{
    static const char *const causes[] = {[MISHAP_SEND] = "cannot send",
                                         [MISHAP_RECEIVE] = "cannot receive",
                                         [MISHAP_SHORT] = "wrong size",
                                         [MISHAP_LONG] = "wrong size"};
    Trial trial = {"cpu", every_way, {2, {400, 260}}, .parts = 3};
    const uint64_t messages = trial_run(&trial)->messages;
    CU_ASSERT(messages > 6); /* some take two, and a request between */
    for (trial.spoilt = 0; trial.spoilt < messages; trial.spoilt++) {
        for (trial.mishap = MISHAP_SEND; trial.mishap <= MISHAP_LONG; trial.mishap++) {
            const Outcome *outcome = trial_run(&trial);
            CU_ASSERT(strstr(outcome->error.message, causes[trial.mishap]) != NULL);
            CU_ASSERT(outcome->same);
        }
    }
}

static void a_stop_ends_the_run(void)
{
    for (int i = 0; i < 2; i++) {
        const Outcome *outcome = trial_run(&(Trial){
            i ? "fpga:emu" : "cpu", every_way, {2, {400, 260}}, 3, .saves = true, .stops = true});
        CU_ASSERT_EQUAL(outcome->error.status, STATUS_STOPPED);
        CU_ASSERT(outcome->same);
    }
}

int main(void)
{
    return RUN_TESTS(
        TEST(compiled_kernels_give_the_same_bits), TEST(random_formulas_give_the_same_bits),
        TEST(walking_down_gives_the_same_bits), TEST(empty_matrices_give_the_same_bits),
        TEST(parts_read_and_write_only_their_share), TEST(many_parts_send_only_subtrees),
        TEST(long_vectors_go_in_bounded_messages), TEST(any_bad_message_ends_the_run),
        TEST(a_stop_ends_the_run));
}

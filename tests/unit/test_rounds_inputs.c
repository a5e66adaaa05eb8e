/* What resuming relies on: a job's fingerprint, its files' stamps, and noticing that they change.
 */
#include "suite.h"

#include "core/file.h"
#include "rounds/inputs.h"
#include "rounds/job.h"
#include "session/resume.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    Job job;
    RoundsSettings settings;
    Formula *formula;
    Inputs inputs;
    Fingerprint fingerprint;
} Loaded;

static void write_file(const char *path, const char *content)
{
    CU_ASSERT_EQUAL(file_replace(path, content, strlen(content), false), STATUS_OK);
}

static Status try_load(Loaded *loaded)
{
    TRY(job_open("./job.cfg", &loaded->job));
    TRY(read_rounds(&loaded->job, loaded->job.root, &loaded->settings));
    TRY(formula_parse(loaded->settings.formula, NULL, &loaded->formula));
    TRY(inputs_create(&loaded->settings, loaded->formula, &loaded->inputs));
    rounds_fingerprint(&loaded->inputs, loaded->formula, &loaded->fingerprint);
    return fingerprint_status(&loaded->fingerprint);
}

static void load(const char *rounds, Loaded *loaded)
{
    write_file("job.cfg", rounds);
    *loaded = (Loaded){0};
    CU_ASSERT_EQUAL_FATAL(try_load(loaded), STATUS_OK);
}

static void unload(Loaded *loaded)
{
    fingerprint_free(&loaded->fingerprint);
    inputs_free(&loaded->inputs);
    formula_free(loaded->formula);
    rounds_settings_free(&loaded->settings);
    job_free(&loaded->job);
}

static bool continues(const Fingerprint *later, const Fingerprint *earlier)
{
    Journal journal = {.fd = -1};
    journal_begin(&journal, "job");
    journal_put_fingerprint(&journal, earlier);
    journal_end(&journal);
    char *lines = journal.unwritten.data;
    Record record = record_from_lines(&lines);
    const Status status = fingerprint_check_record(later, &record);
    journal_close(&journal);
    return status == STATUS_OK;
}

static void only_what_affects_results_is_in_the_fingerprint(void)
{
    static const char job[] = "count = 2; shape = [2]; formula = 'y = x * g\ns = sum(y + f) + k';"
                              "inputs = { x = { random = uniform; }; g = { per_round = [1, 2]; };"
                              "f = { file = 'f.bin'; dtype = u1; }; k = 1; unread = 1; };";
    static const struct {
        const char *from, *to;
        bool continues;
    } edits[] = {
        {"count = 2;", "count = 1; matrices = 9; growth = 1; # more\n", true},
        {"y = x * g\n", "\n y=x*g # scaled\n\n", true},
        {"g\n", "g;", true},
        {"[1, 2]", "[01, 2, 2.5]", true},
        {"uniform;", "uniform; high = 1.0; shared = false;", true},
        {"unread = 1", "unread = 2", true},
        {"[1, 2]", "[1, 25]", false},
        {"x * g", "x ** g", false},
        {"k = 1", "k = 1.0", false},
        {"[2]", "[2, 1]", false},
        {"uniform;", "uniform; shared = true;", false},
        {"uniform;", "normal;", false},
        {"u1;", "u1; offset = 1;", false},
        {"f.bin", "g.bin", false},
        {"count", "seed = 2; count", false},
        {"count", "growth = 2; count", false},
        {"count", "first_matrix = 0; count", false},
        {"count", "save = y; count", false},
    };
    Loaded earlier, later;
    load(job, &earlier);
    for (size_t i = 0; i < COUNT_OF(edits); i++) {
        const char *at = strstr(job, edits[i].from);
        Text edited = {0};
        text_printf(&edited, "%.*s%s%s", (int)(at - job), job, edits[i].to,
                    at + strlen(edits[i].from));
        load(text_string(&edited), &later);
        CU_ASSERT_EQUAL(continues(&later.fingerprint, &earlier.fingerprint), edits[i].continues);
        unload(&later);
        text_free(&edited);
    }
    unload(&earlier);
}

static void expect_change(const MatrixInputs *matrix, const char *words)
{
    CU_ASSERT_EQUAL(matrix_inputs_verify(matrix), STATUS_FAILED);
    CU_ASSERT_PTR_NOT_NULL(strstr(error_last()->message, words));
}

static void files_are_stamped_shared_and_watched(void)
{
    write_file("all.bin", "abc");
    write_file("own1.bin", "d");
    write_file("own2.bin", "ef");
    Loaded loaded;
    load("formula = 'sum(a) + sum(b)'; inputs = { a = { file = 'all.bin'; dtype = uint8; };"
         "b = { file = 'own*.bin'; dtype = uint8; }; };",
         &loaded);
    MatrixInputs first = {0}, second = {0};
    CU_ASSERT_EQUAL_FATAL(
        matrix_inputs_open(&second, &loaded.inputs, (MatrixId){1, 2}, FILE_STAMPED), STATUS_OK);
    CU_ASSERT_EQUAL_FATAL(second.stamps.count, 2);
    CU_ASSERT_STRING_EQUAL(second.stamps.items[0].name, "all.bin");
    CU_ASSERT_STRING_EQUAL(second.stamps.items[1].name, "own2.bin");
    CU_ASSERT_EQUAL(second.stamps.items[1].size, 2);

    CU_ASSERT_EQUAL_FATAL(matrix_inputs_open(&first, &loaded.inputs, (MatrixId){1, 1}, FILE_OPENED),
                          STATUS_OK);
    CU_ASSERT_EQUAL_FATAL(
        matrix_inputs_open(&second, &loaded.inputs, (MatrixId){1, 2}, FILE_OPENED), STATUS_OK);
    CU_ASSERT_PTR_EQUAL(first.files[0], second.files[0]);
    CU_ASSERT_EQUAL(matrix_inputs_verify(&second), STATUS_OK);
    CU_ASSERT_EQUAL(truncate("own2.bin", 1), 0);
    expect_change(&second, "own2.bin was truncated");
    CU_ASSERT_EQUAL(matrix_inputs_verify(&first), STATUS_OK);
    unlink("own1.bin");
    expect_change(&first, "own1.bin was removed");

    matrix_inputs_close(&first);
    matrix_inputs_close(&second);
    write_file("all.bin", "abc");
    CU_ASSERT_EQUAL_FATAL(
        matrix_inputs_open(&second, &loaded.inputs, (MatrixId){1, 2}, FILE_OPENED), STATUS_OK);
    expect_change(&second, "all.bin was replaced");
    matrix_inputs_free(&first);
    matrix_inputs_free(&second);
    unload(&loaded);
    unlink("all.bin");
    unlink("own2.bin");
}

int main(void)
{
    char folder[] = "/tmp/offload-inputs-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) != 0)
        return 1;
    const int status = RUN_TESTS(TEST(only_what_affects_results_is_in_the_fingerprint),
                                 TEST(files_are_stamped_shared_and_watched));
    unlink("job.cfg");
    rmdir(folder);
    return status;
}

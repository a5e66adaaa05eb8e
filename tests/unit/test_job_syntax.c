/* Job files as people type them, from bytes to settings. */
#include "suite.h"

#include "core/file.h"
#include "job/job.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char folder[] = "/tmp/offload-job-XXXXXX";
static char job_path[64], part_path[64];

static bool append(const char *bytes, size_t length, void *text)
{
    text_append_bytes(text, bytes, length);
    return true;
}

static void write_file(const char *path, const char *content)
{
    CU_ASSERT_EQUAL(file_replace(path, content, strlen(content), false), STATUS_OK);
}

/* Compares as JSON, in which `expected` has ' for each double quote. */
static void expect_settings(const Setting *root, const char *expected)
{
    Text found = {0};
    JsonWriter json = {.sink = append, .context = &found};
    setting_write_json(root, &json);
    json_finish(&json);
    found.data[found.length - 1] = '\0';
    for (char *quote = found.data; (quote = strchr(quote, '"'));)
        *quote = '\'';
    if (strcmp(found.data, expected) != 0)
        printf("\nexpected %s\n   found %s\n", expected, found.data);
    CU_ASSERT_STRING_EQUAL(found.data, expected);
    text_free(&found);
}

static void expect_file(const char *expected)
{
    Job job = {0};
    const Status status = job_open(job_path, &job);
    CU_ASSERT_EQUAL(status, STATUS_OK);
    if (status == STATUS_OK)
        expect_settings(job.root, expected);
    else
        printf("\nexpected %s\n   found %s\n", expected, error_last()->message);
    job_free(&job);
}

static void expect(const char *text, const char *expected)
{
    write_file(job_path, text);
    expect_file(expected);
}

static void expect_error(const char *text, const char *file, int line, const char *words)
{
    write_file(job_path, text);
    Job job = {0};
    CU_ASSERT_EQUAL(job_open(job_path, &job), STATUS_INVALID);
    const Error *error = error_last();
    const bool right =
        error->line == line && strcmp(error->file, file) == 0 && strstr(error->message, words);
    if (!right)
        printf("\n%s\ngave %s:%d: %s\n", text, error->file, error->line, error->message);
    CU_ASSERT(right);
    job_free(&job);
}

static void numbers_keep_their_values(void)
{
    expect("a = 8589934592; b = -9223372036854775808; c = 5L;",
           "{'a': 8589934592, 'b': -9223372036854775808, 'c': 5}");
    expect("a = 010; b = 0xFFFFFFFFF; c = +3;", "{'a': 10, 'b': 68719476735, 'c': 3}");
    expect("a = 1e6; b = .5; c = 2.; d = 0.1; e = \u22121;",
           "{'a': 1000000.0, 'b': 0.5, 'c': 2.0, 'd': 0.1, 'e': -1}");
    expect("a = 100000000000000000000;", "{'a': 1e+20}");
    expect_error("a = 1e999;", job_path, 1, "too large");
    expect_error("a = 1,5;", job_path, 1, "decimal point");
    expect_error("\na = [1,000, 2];", job_path, 2, "one number or two");
}

static void lists_mix_types_and_take_a_last_comma(void)
{
    expect("a = [1, 2.5,]; b = ([1, 2], {c = TRUE},); d = [];",
           "{'a': [1, 2.5], 'b': [[1, 2], {'c': true}], 'd': []}");
    expect_error("a = [1 2];", job_path, 1, "comma");
    expect_error("a = [1, 2;\nb = 3;", job_path, 1, "not closed");
    expect_error("a = {\nb = 3;\n", job_path, 1, "not closed");
    expect_error("a = 1;\n};", job_path, 2, "closes nothing");
}

static void editors_habits_do_not_matter(void)
{
    expect("\uFEFFa\u00A0=\u00A01;\r\nb : 2\rc = 3 # no newline", "{'a': 1, 'b': 2, 'c': 3}");
    expect("a = 'x'; b = \u201Cy\u201D; c = \u2018z\u2019; d = gpu:0; e = data/a.npy;",
           "{'a': 'x', 'b': 'y', 'c': 'z', 'd': 'gpu:0', 'e': 'data/a.npy'}");
    static const char utf16[] = {(char)0xFF, (char)0xFE, 'a', 0, '=', 0, '7', 0};
    CU_ASSERT_EQUAL(file_replace(job_path, utf16, sizeof utf16, false), STATUS_OK);
    expect_file("{'a': 7}");
}

static void bare_words_are_never_cut_short(void)
{
    expect_error("a = data/*.npy; /* */", job_path, 1, "quotes");
    expect_error("a = run#1;", job_path, 1, "quotes");
    expect_error("a = a_{round}.npy;", job_path, 1, "quotes");
    expect_error("a = two words;", job_path, 1, "quotes");
    expect_error("formula = a // b", job_path, 1, "quote");
    expect_error("a =\nb = 2;", job_path, 2, "a has no value");
}

static void nothing_is_dropped_after_an_open_comment_or_quote(void)
{
    expect("/* data/*.npy \" */ a = \"# /* //\"; // \"", "{'a': '# /* //'}");
    expect_error("a = 1;\n/* open\nb = 2;", job_path, 2, "comment is not closed");
    expect_error("/* open\nb = 2;\n/* closed */", job_path, 1, "comment is not closed");
    expect_error("a = 1;\n\"\nb = 2;", job_path, 2, "expected a setting's name");
    expect_error("a = \"x;\nb = \"y\";", job_path, 1, "string is not closed");
    expect_error("formula = \"\nx\nresults = [\"x\"];", job_path, 1, "on line 3");
    expect_error("a = 1;\nb = 2;\na = 3;", job_path, 3, "a is set twice");
}

static void backslashes_in_paths_are_named(void)
{
    expect_error("a = \"data\\new.npy\";", job_path, 1, "backslash (\\n)");
    expect_error("a = \"data\\a.npy\";", job_path, 1, "backslash (\\a)");
    expect("a = \"x\\\\y\"; formula = \"x\\ny\";", "{'a': 'x\\\\y', 'formula': 'x\\ny'}");
}

static void each_line_of_a_formula_knows_its_place(void)
{
    write_file(job_path, "\nformula = \"a\\nb\nc\\n\"\n# between\n\"d\";");
    Job job = {0};
    CU_ASSERT_EQUAL_FATAL(job_open(job_path, &job), STATUS_OK);
    const Setting *formula = setting_member(job.root, "formula");
    CU_ASSERT_STRING_EQUAL(formula->text, "a\nb\nc\nd");
    CU_ASSERT_EQUAL_FATAL(formula->lines.count, 4);
    CU_ASSERT_EQUAL(memcmp(formula->lines.items, (int[]){2, 2, 3, 5}, 4 * sizeof(int)), 0);
    job_free(&job);
}

static void includes_start_beside_the_job(void)
{
    write_file(part_path, "b = 2; # no newline");
    expect("a = {\n@include \"part.cfg\"\n}; c = 3;", "{'a': {'b': 2}, 'c': 3}");
    expect_error("@include \"part.cfg\"\n\nb = 1;", job_path, 3, "set twice");
    expect_error("\n@include \".\"", job_path, 2, "is a folder");
    expect_error("\n@include \"none.cfg\"", job_path, 2, "none.cfg");
    expect_error("@include \"job.cfg\"", job_path, 1, "includes itself");
    write_file(part_path, "\n\n/* open");
    expect_error("@include \"part.cfg\"\n/* closed */", part_path, 3, "not closed");
}

static void deep_nesting_is_refused(void)
{
    char text[4096] = "a=";
    memset(text + 2, '(', sizeof text - 3);
    expect_error(text, job_path, 1, "nested");
}

static void the_callers_locale_stays(void)
{
    locale_t own = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    const locale_t previous = uselocale(own);
    expect("a = 0.5;", "{'a': 0.5}");
    CU_ASSERT_PTR_EQUAL(uselocale(previous), own);
    freelocale(own);
}

static void overrides_replace_and_create(void)
{
    static const char *const overrides[][2] = {
        {"a.b", "1"},          {"a.b", "2.5"},           {"a.list", "[1, x]"},
        {"c", "{ d = 'e'; }"}, {"c.f", "{round} 1.npy"}, {"formula", "(a + b) // 2"},
        {"quoted", "\"[1]\""},
    };
    Setting *root;
    CU_ASSERT_EQUAL_FATAL(setting_create_root(&root), STATUS_OK);
    for (size_t i = 0; i < COUNT_OF(overrides); i++)
        CU_ASSERT_EQUAL(parse_override(root, overrides[i][0], overrides[i][1]), STATUS_OK);
    CU_ASSERT_EQUAL(parse_override(root, "a.list", "[1, 2"), STATUS_INVALID);
    CU_ASSERT_EQUAL(parse_override(root, "a.list", "[1]; z = 2"), STATUS_INVALID);
    CU_ASSERT_EQUAL(parse_override(root, "a.b.c", "1"), STATUS_INVALID);
    CU_ASSERT_EQUAL(parse_override(root, "a..b", "1"), STATUS_INVALID);
    expect_settings(root, "{'a': {'b': 2.5, 'list': [1, 'x']}, 'c': {'d': 'e', 'f': '{round} "
                          "1.npy'}, 'formula': '(a + b) // 2', 'quoted': '[1]'}");
    setting_free(&root);
}

static void sizes_are_binary_or_decimal(void)
{
    static const struct {
        const char *text;
        uint64_t bytes; /* 0 if it is refused */
    } sizes[] = {{"64MiB", 64 * MIB},
                 {"4G", 4 * GIB},
                 {"1.5 GB", 1500000000},
                 {"2kb", 2000},
                 {"4096", 4096},
                 {"1e3 B", 1000},
                 {"1,5G", 0},
                 {"-1G", 0},
                 {"0", 0},
                 {"G", 0},
                 {"4 Gigs", 0},
                 {"1e30", 0}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        uint64_t bytes = 0;
        CU_ASSERT_EQUAL(parse_size(sizes[i].text, &bytes) == STATUS_OK, sizes[i].bytes != 0);
        CU_ASSERT_EQUAL(bytes, sizes[i].bytes);
    }
}

int main(void)
{
    if (!mkdtemp(folder))
        return 1;
    snprintf(job_path, sizeof job_path, "%s/job.cfg", folder);
    snprintf(part_path, sizeof part_path, "%s/part.cfg", folder);
    const int status =
        RUN_TESTS(TEST(numbers_keep_their_values), TEST(lists_mix_types_and_take_a_last_comma),
                  TEST(editors_habits_do_not_matter), TEST(bare_words_are_never_cut_short),
                  TEST(nothing_is_dropped_after_an_open_comment_or_quote),
                  TEST(backslashes_in_paths_are_named),
                  TEST(each_line_of_a_formula_knows_its_place), TEST(includes_start_beside_the_job),
                  TEST(deep_nesting_is_refused), TEST(the_callers_locale_stays),
                  TEST(overrides_replace_and_create), TEST(sizes_are_binary_or_decimal));
    unlink(job_path);
    unlink(part_path);
    rmdir(folder);
    return status;
}

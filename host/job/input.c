#include "job/job.h"

#include "io/formats.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A job that was made from a formula has no settings that its user would recognise. */
Place place_of(const Job *job, const Setting *setting)
{
    return (Place){setting->file, job->root->file ? setting->path : NULL, setting->line};
}

static Status check_distribution(const Setting *group, const InputType *type)
{
    const double *given = type->distribution;
    const double largest = dtype_part_size(type->dtype) == sizeof(float) ? FLT_MAX : DBL_MAX;
    const bool uniform = type->kind == INPUT_UNIFORM;
    if (uniform && given[0] > given[1])
        return FAIL_AT_SETTING(
            group, "low is above high, which is 1 unless it is given; put them in order");
    if (!uniform && given[1] < 0)
        return FAIL_AT_SETTING(group, "std is negative; give 0 or more");
    if (fabs(given[0]) > largest || fabs(given[1]) > largest ||
        (uniform && given[1] - given[0] > largest))
        return FAIL_AT_SETTING(group, "the values would overflow %s; narrow their range",
                               dtype_name(type->dtype));
    return STATUS_OK;
}

static Status read_generated(const Setting *group, JobInput *input)
{
    static const char *const distributions[] = {"uniform", "normal", NULL};
    static const char *const dtypes[] = {"float32", "float64", "complex64", "complex128", NULL};
    static const char *const names[][7] = {
        {"random", "dtype", "shape", "shared", "low", "high", NULL},
        {"random", "dtype", "shape", "shared", "mean", "std", NULL}};
    enum { FIRST_PARAMETER = 4 };
    InputType *type = &input->type;
    int distribution = 0, dtype = 0;
    TRY(read_choice(group, "random", distributions, &distribution));
    TRY(read_check_group(group, names[distribution]));
    TRY(read_choice(group, "dtype", dtypes, &dtype));
    input->source = SOURCE_GENERATED;
    type->kind = distribution == 0 ? INPUT_UNIFORM : INPUT_NORMAL;
    dtype_from_name(dtypes[dtype], &type->dtype);
    type->distribution[1] = 1;
    for (int i = 0; i < 2; i++)
        TRY(read_real(group, names[distribution][FIRST_PARAMETER + i], &type->distribution[i]));
    input->has_own_shape = setting_member(group, "shape") != NULL;
    TRY(read_shape(group, "shape", &type->shape));
    TRY(read_bool(group, "shared", &input->shared));
    return check_distribution(group, type);
}

/* False if the setting is not a number. */
static bool parse_constant(const Setting *setting, Constant *constant)
{
    ParsedNumber number = setting->number;
    bool is_complex;
    if (!setting->text)
        return false;
    if (setting->type == SETTING_BOOL)
        *constant = (Constant){DTYPE_BOOL, {.flag = setting->flag}};
    else if (setting->type == SETTING_NUMBER || parse_number(setting->text, &number))
        *constant = number.is_integer  ? (Constant){DTYPE_INT64, {.integer = number.integer}}
                    : number.is_uint64 ? (Constant){DTYPE_UINT64, {.integer = number.integer}}
                                       : (Constant){DTYPE_FLOAT64, {.parts = {number.real, 0}}};
    else if (parse_complex(setting->text, constant->value.parts, &is_complex))
        constant->dtype = is_complex ? DTYPE_COMPLEX128 : DTYPE_FLOAT64;
    else
        return false;
    return true;
}

static Status add_constant(JobInput *input, InputSource source, Constant constant)
{
    input->source = source;
    input->type.kind = INPUT_CONSTANT;
    input->type.dtype = constant.dtype;
    if (dtype_is_integer(constant.dtype))
        input_include_value(&input->type, element_integer(constant.dtype, &constant.value));
    return LIST_ADD(input->constants, constant);
}

static Status read_constants(const Setting *group, const char *name, InputSource source,
                             JobInput *input)
{
    TRY(read_check_group(group, (const char *const[]){name, NULL}));
    const Setting *list = setting_member(group, name);
    if (list->type != SETTING_LIST || !list->children.count)
        return FAIL_AT_SETTING(list, "expected a list of numbers, such as [0.1, 0.2]");
    for (size_t i = 0; i < list->children.count; i++) {
        Constant constant = {0};
        if (!parse_constant(list->children.items[i], &constant))
            return FAIL_AT_SETTING(
                list->children.items[i],
                "item %zu is not a number; list only numbers, such as [0.1, 0.2]", i + 1);
        TRY(add_constant(input, source, constant));
    }
    return STATUS_OK;
}

Status read_path_suffix(const char *folder, const char *path, ArrayFileSpec *file,
                        char **plain_path)
{
    PathSuffix suffix;
    TRY(array_path_suffix(folder, path, &suffix));
    file->has_suffix = suffix.text != NULL;
    if (suffix.text && suffix.is_column)
        TRY(LIST_ADD(file->csv.columns, suffix.text));
    else
        file->key = suffix.text;
    *plain_path = strndup(path, suffix.length);
    return *plain_path ? STATUS_OK : FAIL_NO_MEMORY();
}

const char *after_stack_prefix(const char *path)
{
    return string_starts_with(path, "stack:") ? path + strlen("stack:") : NULL;
}

/* `setting` is a path, or "-". */
static Status read_path(const Job *job, const Setting *setting, bool is_stack, JobInput *input)
{
    const char *text;
    TRY(setting_text(setting, &text));
    Setting plain = *setting;
    if (after_stack_prefix(text))
        plain.text = (char *)after_stack_prefix(text);
    SplitPath path;
    TRY(setting_path(&plain, job->folder, &path));
    input->file.is_stack = is_stack || after_stack_prefix(text);
    input->file.folder_length = strlen(path.folder);
    input->source =
        !input->file.is_stack && strcmp(path.rest, "-") == 0 ? SOURCE_LIVE : SOURCE_FILE;
    input->type.kind = INPUT_ARRAY;
    input->type.dtype = DTYPE_FLOAT32; /* until the file is opened */
    input->folder = path.folder;
    return read_path_suffix(path.folder, path.rest, &input->file, &input->pattern);
}

static Status read_raw_frames(const Setting *group, JobInput *input)
{
    TRY(read_check_group(group, (const char *const[]){"file", "dtype", "shape", NULL}));
    const char *dtype = NULL;
    TRY(read_text(group, "dtype", &dtype));
    TRY(read_shape(group, "shape", &input->type.shape));
    input->has_own_shape = setting_member(group, "shape") != NULL;
    if (input->has_own_shape != (dtype != NULL))
        return FAIL_AT_SETTING(group,
                               "raw frames need both dtype and shape; .npy records need neither");
    if (!dtype)
        return STATUS_OK;
    if (shape_size(&input->type.shape) == 0)
        return FAIL_AT_SETTING(setting_member(group, "shape"),
                               "a frame needs at least one element");
    Tensor frame = {.path = "stdin"};
    const Status status = parse_file_dtype(dtype, &frame);
    if (status != STATUS_OK)
        setting_locate(setting_member(group, "dtype"));
    input->type.dtype = frame.dtype;
    input->swapped = frame.swapped;
    return status;
}

/* Like read_shape, except that a size may be -1. */
static Status read_file_shape(const Setting *shape, ArrayFileSpec *file)
{
    if (shape->children.count > MAX_RANK)
        return FAIL_AT_SETTING(shape, "an array can have at most %d dimensions", MAX_RANK);
    file->has_shape = true;
    file->rank = (int)setting_count(shape);
    for (int axis = 0; axis < file->rank; axis++) {
        const Setting *size = setting_item(shape, (size_t)axis);
        uint64_t value;
        if (size->text && strcmp(size->text, "-1") == 0)
            file->dims[axis] = -1;
        else if (size->text && parse_whole(size->text, 0, MAX_ELEMENTS, &value) == STATUS_OK)
            file->dims[axis] = (int64_t)value;
        else
            return FAIL_AT_SETTING(
                size, "expected a list of sizes, such as [1024, 2048], of which one may be -1");
    }
    return STATUS_OK;
}

/* A list of names or indices, or one of them. */
static Status read_columns(const Setting *columns, CsvOptions *csv)
{
    if (!setting_count(columns))
        return FAIL_AT_SETTING(columns,
                               "the list is empty; name some columns, or leave the setting out");
    if (csv->columns.count)
        return FAIL_AT_SETTING(columns,
                               "the columns are given twice; remove :%s from the file's name",
                               csv->columns.items[0]);
    return setting_texts(columns, &csv->columns);
}

static Status read_csv_choice(const Setting *group, const char *name, CsvChoice *choice)
{
    bool flag = false;
    TRY(read_bool(group, name, &flag));
    if (setting_member(group, name))
        *choice = flag ? CSV_YES : CSV_NO;
    return STATUS_OK;
}

static Status read_csv_options(const Setting *group, CsvOptions *csv)
{
    TRY(read_text(group, "separator", &csv->separator));
    TRY(read_text(group, "decimal", &csv->decimal));
    TRY(read_whole(group, "skip_rows", 0, INT64_MAX, &csv->skip_rows));
    TRY(read_text(group, "encoding", &csv->encoding));
    TRY(read_csv_choice(group, "header", &csv->header));
    TRY(read_csv_choice(group, "units", &csv->units));
    TRY(read_csv_choice(group, "row_names", &csv->row_names));
    TRY(read_csv_choice(group, "comments", &csv->comments));
    int empty_rows = -1;
    TRY(read_choice(group, "empty_rows", (const char *const[]){"skip", "nan", NULL}, &empty_rows));
    csv->empty_rows = (EmptyRows)(EMPTY_ROWS_SKIP + empty_rows);
    const Setting *columns = setting_member(group, "columns");
    return columns ? read_columns(columns, csv) : STATUS_OK;
}

Status read_file_settings(const Setting *group, ArrayFileSpec *file)
{
    TRY(read_check_group(group, (const char *const[]){"file", "stack", ARRAY_FILE_SETTINGS, NULL}));
    if (file->key && setting_member(group, "key"))
        return FAIL_AT_SETTING(group, "the key is given twice; remove :%s from the file's name",
                               file->key);
    TRY(read_text(group, "key", &file->key));
    TRY(read_text(group, "dtype", &file->dtype));
    TRY(read_whole(group, "offset", 0, INT64_MAX, &file->offset));
    const Setting *shape = setting_member(group, "shape");
    if (shape)
        TRY(read_file_shape(shape, file));
    return read_csv_options(group, &file->csv);
}

Status read_input(const Job *job, const Setting *setting, JobInput *input)
{
    static const char *const all_names[] = {
        "file", "stack",  ARRAY_FILE_SETTINGS, "random",    "low", "high", "mean",
        "std",  "shared", "per_matrix",        "per_round", NULL};
    *input = (JobInput){.place = place_of(job, setting), .type.name = setting->name};
    if (!formula_is_name(setting->name))
        return status_at(FAIL(STATUS_INVALID,
                              "a formula cannot use \"%s\" as a name; choose one made of letters, "
                              "digits and _ that is not a Python keyword",
                              setting->name),
                         &input->place);
    if (!setting->file)
        input->file.spelling = (Spelling){SPELLING_OVERRIDE, setting->path};
    else if (setting->text)
        input->file.spelling = (Spelling){SPELLING_NEW_GROUP, setting->name};
    Constant constant = {0};
    if (parse_constant(setting, &constant))
        return add_constant(input, SOURCE_CONSTANT, constant);
    if (setting->text)
        return read_path(job, setting, false, input);
    if (setting_member(setting, "random"))
        return read_generated(setting, input);
    const Setting *file = setting_member(setting, "file"),
                  *stack = setting_member(setting, "stack");
    if (file && stack)
        return FAIL_AT_SETTING(setting, "an input has either a file or a stack; remove one");
    if (file || stack) {
        TRY(read_path(job, file ? file : stack, stack != NULL, input));
        return input->source == SOURCE_LIVE ? read_raw_frames(setting, input)
                                            : read_file_settings(setting, &input->file);
    }
    if (setting_member(setting, "per_matrix"))
        return read_constants(setting, "per_matrix", SOURCE_PER_MATRIX, input);
    if (setting_member(setting, "per_round"))
        return read_constants(setting, "per_round", SOURCE_PER_ROUND, input);
    if (setting->type == SETTING_GROUP)
        TRY(read_check_group(setting, all_names));
    return FAIL_AT_SETTING(setting,
                           "an input is a \"file.npy\", a number, { per_matrix = [1, 2]; } or { "
                           "random = \"uniform\"; }");
}

void job_input_free(JobInput *input)
{
    free(input->pattern);
    free((void *)input->file.csv.columns.items);
    free(input->constants.items);
}

Status read_file_input(const Job *job, const Setting *setting, JobInput *input, ArrayFileSpec *file)
{
    *input = (JobInput){.source = SOURCE_GENERATED};
    if (!setting->text && !setting_member(setting, "file") && !setting_member(setting, "stack"))
        return STATUS_OK;
    Status status = read_input(job, setting, input);
    char *path;
    if (status == STATUS_OK && input->source == SOURCE_FILE) {
        *file = input->file;
        input->file.csv.columns.items = NULL;
        status = asprintf(&path, "%s%s", input->folder, input->pattern) < 0 ? FAIL_NO_MEMORY()
                                                                            : STATUS_OK;
        file->path = status == STATUS_OK ? path : NULL;
    }
    job_input_free(input);
    return status;
}

void file_spec_free(ArrayFileSpec *file)
{
    free((char *)file->path);
    free((void *)file->csv.columns.items);
}

/* A rounds job on one screen: a line for each round, and a closing table with the mean, the least
 * and the greatest of each result over the matrices of the last one. */
#include "show.h"

enum { MOST_RANGES = 64, LONGEST_NAME = 63 };
/* With as many means as there is room for, a line keeps to SUMMARY_WIDTH. */
enum {
    MOST_MEANS = 3,
    MEANS_BESIDE_MODEL = 2,
    SHAPE_WIDTH = 13,
    MEAN_WIDTH = 12,
    PLACE_WIDTH = 19
};

/* A copy of a single number. */
typedef struct {
    offload_dtype dtype;
    _Alignas(double) char element[16];
} Number;

typedef struct {
    ShortText name;
    int64_t count; /* of the matrices for which it was a single number */
    bool is_complex;
    long double sum[2];
    Number least, greatest;
    double standard_error; /* NaN until the round ends */
    offload_array array;   /* its last form, without the name, if `count` is 0 */
} ResultRange;

/* What a line's columns are. The heading is printed again when this changes. */
typedef struct {
    size_t mean_count;
    ShortText means[MOST_MEANS];
    ShortText place; /* where its time was measured; empty if an earlier run did the round */
    ShortText board; /* that it is modelled for; empty if it is not */
    bool simulated;  /* its cycles take the place of a rate, which would be the simulator's */
} RoundColumns;

typedef struct {
    RoundColumns columns;
    offload_round round; /* without what it points to, like the model */
    double means[MOST_MEANS];
    offload_model model;
    ShortText bound;
} RoundLine;

static struct {
    int64_t round, matrices;
    size_t count;
    bool is_cut; /* there are more results than these */
    ResultRange items[MOST_RANGES];
} ranges;

static struct {
    RoundLine line, total;
    bool holds_line; /* until it is known whether a model's event follows the round's */
    RoundColumns heading;
    int64_t lines;
    const char *team_mark; /* of a member that is no hardware; or NULL */
    bool mixes_places;     /* so that the rounds' times have no one label */
} summary;

static ResultRange *find_range(const char *name)
{
    for (size_t i = 0; i < ranges.count; i++) {
        if (strncmp(ranges.items[i].name.text, name, LONGEST_NAME) == 0)
            return &ranges.items[i];
    }
    ranges.is_cut |= ranges.count == MOST_RANGES;
    if (ranges.is_cut)
        return NULL;
    ResultRange *range = &ranges.items[ranges.count++];
    *range = (ResultRange){short_text("%.*s", LONGEST_NAME, name), .standard_error = NAN};
    return range;
}

static long double real_part(const Number *number)
{
    return number_part(number->dtype, number->element, 0);
}

/* As in NumPy, one NaN is both the least and the greatest. */
static void add_number(ResultRange *range, const offload_value *value)
{
    Number number = {.dtype = value->form.dtype};
    memcpy(number.element, value->data, offload_dtype_size(number.dtype));
    const long double real = real_part(&number);
    if (!range->count || isnan(real) || real < real_part(&range->least))
        range->least = number;
    if (!range->count || isnan(real) || real > real_part(&range->greatest))
        range->greatest = number;
    range->count++;
    range->sum[0] += real;
    range->sum[1] += number_part(number.dtype, number.element, 1);
    range->is_complex |= number.dtype == OFFLOAD_COMPLEX64 || number.dtype == OFFLOAD_COMPLEX128;
}

/* A matrix of another round starts them again. */
static void add_result(const offload_result *result)
{
    if (result->round != ranges.round) {
        ranges.round = result->round;
        ranges.matrices = 0;
        ranges.count = 0;
        ranges.is_cut = false;
    }
    ranges.matrices++;
    for (size_t i = 0; i < result->value_count; i++) {
        const offload_value *value = result->values[i];
        ResultRange *range = find_range(value->form.name);
        if (range && value->form.rank == 0)
            add_number(range, value);
        else if (range)
            range->array = value->form;
    }
}

enum { MEAN, STANDARD_ERROR, LEAST, GREATEST, COLUMNS };

typedef struct {
    ShortText cells[COLUMNS];
} Row;

static Row row_of(const ResultRange *range)
{
    Row row = {{{"-"}, {"-"}, {"-"}, {"-"}}};
    if (range->count == 1)
        row.cells[MEAN] = number_text(range->least.dtype, range->least.element);
    if (range->count <= 1)
        return row;
    const double real = unsigned_nan((double)(range->sum[0] / range->count));
    const double imaginary = unsigned_nan((double)(range->sum[1] / range->count));
    row.cells[MEAN] =
        range->is_complex ? short_text("%.7g%+.7gj", real, imaginary) : short_text("%.7g", real);
    if (range->is_complex)
        return row;
    if (!isnan(range->standard_error))
        row.cells[STANDARD_ERROR] = short_text("%.3g", range->standard_error);
    row.cells[LEAST] = number_text(range->least.dtype, range->least.element);
    row.cells[GREATEST] = number_text(range->greatest.dtype, range->greatest.element);
    return row;
}

static void print_cells(Row row, const int *widths, int columns)
{
    for (int i = 0; i < columns; i++)
        printf("  %*s", widths[i], row.cells[i].text);
    putchar('\n');
}

static void print_ranges(bool live)
{
    const bool is_single = ranges.matrices == 1;
    const ShortText title =
        live ? short_text("%" PRId64 " frame%s", ranges.matrices, is_single ? "" : "s")
             : short_text("Round %" PRId64 ", %" PRId64 " %s", ranges.round, ranges.matrices,
                          is_single ? "matrix" : "matrices");
    const Row heading = is_single ? (Row){{{"value"}}}
                                  : (Row){{{"mean"}, {"standard error"}, {"least"}, {"greatest"}}};
    const int columns = is_single ? 1 : COLUMNS;
    int name_width = (int)strlen(title.text) - 2, widths[COLUMNS] = {0};
    for (const ResultRange *range = ranges.items; range < ranges.items + ranges.count; range++) {
        const Row row = row_of(range);
        name_width = wider(name_width, range->name.text);
        for (int i = 0; i < columns; i++)
            widths[i] = wider(wider(widths[i], row.cells[i].text), heading.cells[i].text);
    }

    printf("\n%-*s", name_width + 2, title.text);
    print_cells(heading, widths, columns);
    for (const ResultRange *range = ranges.items; range < ranges.items + ranges.count; range++) {
        printf("  %-*s", name_width, range->name.text);
        if (range->count)
            print_cells(row_of(range), widths, columns);
        else
            printf("  an array, %s %s\n", offload_dtype_name(range->array.dtype),
                   tuple_text(range->array.rank, range->array.shape).text);
    }
    if (ranges.is_cut)
        printf("  Only the first %d results are shown.\n", MOST_RANGES);
}

static void hold_round(const offload_round *round, const offload_device_info *device)
{
    summary.line = (RoundLine){.round = *round};
    summary.holds_line = true;
    RoundColumns *columns = &summary.line.columns;
    for (size_t i = 0; i < round->summary_count; i++) {
        ResultRange *range = find_range(round->summaries[i]->name);
        if (range)
            range->standard_error = round->summaries[i]->standard_error;
        if (i >= MOST_MEANS)
            continue;
        columns->means[i] = short_text("%.*s", LONGEST_NAME, round->summaries[i]->name);
        summary.line.means[columns->mean_count++] = round->summaries[i]->mean;
    }
    if (round->resumed_matrices >= round->matrices)
        return;
    /* A team keeps one label, though not every member has work in every round. */
    if (round->share_count && device->emulated)
        summary.team_mark = device_mark(device);
    columns->place = short_text("%s%s", round->share_count ? "shared" : device->id,
                                summary.team_mark ? summary.team_mark : device_mark(device));
}

static void add_model(RoundLine *line, const offload_model *model)
{
    line->model = *model;
    line->bound = short_text("%s", bound_name(model));
    line->columns.board = short_text("%s", model->board);
    line->columns.simulated = model->simulated;
    if (line->columns.mean_count > MEANS_BESIDE_MODEL)
        line->columns.mean_count = MEANS_BESIDE_MODEL;
}

void summary_take(const offload_event *event)
{
    if (event->result)
        add_result(event->result);
    else if (event->round)
        hold_round(event->round, event->device);
    else if (summary.holds_line)
        add_model(&summary.line, event->model);
}

static void print_heading(const RoundColumns *columns)
{
    printf("\n%*s", (int)strlen("round  matrices ") + SHAPE_WIDTH, "");
    for (size_t i = 0; i < columns->mean_count; i++)
        printf(" %*s", wider(MEAN_WIDTH, columns->means[i].text), "mean");
    if (columns->simulated)
        printf("  %9s  simulated: %s", "", columns->board.text);
    else if (*columns->place.text)
        printf("  %*s", PLACE_WIDTH, columns->place.text);
    if (*columns->board.text && !columns->simulated)
        printf("   modelled: %s", columns->board.text);
    printf("\nround  matrices %*s", SHAPE_WIDTH, "shape");
    for (size_t i = 0; i < columns->mean_count; i++)
        printf(" %*s", wider(MEAN_WIDTH, columns->means[i].text), columns->means[i].text);
    if (columns->simulated)
        printf("  %9s %10s", "wall time", "cycles");
    else if (*columns->place.text)
        printf("  %10s %8s", "time", "GB/s");
    if (*columns->board.text)
        printf("  %8s units bound", "time");
    putchar('\n');
}

/* A round that an earlier run did has no times, so it goes under any heading with its means. */
static bool fits_heading(const RoundColumns *columns, const RoundColumns *heading)
{
    for (size_t i = 0; i < MOST_MEANS; i++) {
        if (strcmp(columns->means[i].text, heading->means[i].text) != 0)
            return false;
    }
    return !*columns->place.text || (strcmp(columns->place.text, heading->place.text) == 0 &&
                                     strcmp(columns->board.text, heading->board.text) == 0);
}

static void print_times(const RoundLine *line)
{
    const ShortText time = seconds_text(line->round.seconds);
    if (line->columns.simulated)
        printf("  %9s %10" PRIu64, time.text, line->model.cycles);
    else if (*line->columns.place.text)
        printf("  %10s %8s", time.text,
               rate_text(line->round.input_bytes, line->round.seconds).text);
    if (*line->columns.board.text)
        printf("  %8s", seconds_text(line->model.modelled_us / 1e6).text);
}

static void add_to_total(const RoundLine *line)
{
    RoundLine *total = &summary.total;
    total->round.matrices += line->round.matrices;
    if (!*line->columns.place.text)
        return;
    summary.mixes_places |=
        *total->columns.place.text && !fits_heading(&line->columns, &total->columns);
    total->columns = line->columns;
    total->round.input_bytes += line->round.input_bytes;
    total->round.seconds += line->round.seconds;
    total->model.cycles += line->model.cycles;
    total->model.modelled_us += line->model.modelled_us;
}

void summary_flush(void)
{
    if (!summary.holds_line)
        return;
    summary.holds_line = false;
    progress_erase_for_stdout();
    const RoundLine *line = &summary.line;
    if (!summary.lines++ || !fits_heading(&line->columns, &summary.heading)) {
        summary.heading = line->columns;
        print_heading(&summary.heading);
    }
    printf("%5" PRId64 "  %8" PRId64 " %*s", line->round.round, line->round.matrices, SHAPE_WIDTH,
           tuple_text(line->round.rank, line->round.shape).text);
    for (size_t i = 0; i < summary.heading.mean_count; i++)
        printf(" %*.7g", wider(MEAN_WIDTH, line->columns.means[i].text),
               unsigned_nan(line->means[i]));
    print_times(line);
    if (*line->columns.board.text)
        printf(" %5d %s", line->model.units, line->bound.text);
    if (line->round.resumed_matrices == line->round.matrices)
        fputs("  (resumed)", stdout);
    else if (line->round.resumed_matrices)
        printf("  (%" PRId64 " resumed)", line->round.resumed_matrices);
    putchar('\n');
    add_to_total(line);
}

static void print_total(void)
{
    const RoundLine *total = &summary.total;
    printf("%5s  %8" PRId64, "all", total->round.matrices);
    if (*total->columns.place.text && !summary.mixes_places) {
        printf(" %*s", SHAPE_WIDTH, "");
        for (size_t i = 0; i < summary.heading.mean_count; i++)
            printf(" %*s", wider(MEAN_WIDTH, summary.heading.means[i].text), "");
        print_times(total);
    }
    putchar('\n');
}

void summary_close(bool live)
{
    summary_flush();
    if (summary.lines > 1)
        print_total();
    const RoundLine *total = &summary.total;
    if (total->model.cycles && !summary.mixes_places)
        printf(
            "Kernel cycles, added over the compute units: %" PRIu64 " (%s).\n", total->model.cycles,
            total->columns.simulated ? "simulated; the link in the times is modelled" : "modelled");
    if (ranges.count)
        print_ranges(live);
    memset(&summary, 0, sizeof summary);
    ranges.count = 0;
}

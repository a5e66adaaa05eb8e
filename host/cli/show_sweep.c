/* A sweep as text: a line for each run as it ends, and then the table that compares them. */
#include "show.h"

/* sweep.csv has any columns and text beyond these. */
enum { MOST_COLUMNS = 64, LONGEST_TEXT = 60 };

typedef enum { PLAIN, WHOLE, TIME, RATE, PERCENT, FINE_PERCENT } Style;

typedef struct {
    const char *name, *heading;
    Style style;
    const char *usual; /* it is left out if every row has this */
} Figure;

/* Figures that are not here go under their own names. */
static const Figure figures[] = {
    {"seconds", "time", TIME, NULL},
    {"spread", "spread", PERCENT, NULL},
    {"gbps", "GB/s", RATE, NULL},
    {"simulated_cycles", "cycles", WHOLE, NULL},
    {"rows_per_second", "rows/s", RATE, NULL},
    {"mcps", "MCps", RATE, NULL},
    {"gflops", "GFLOP/s", RATE, NULL},
    {"issued_gflops", "issued", RATE, NULL},
    {"padding", "padding", PERCENT, NULL},
    {"multiplies_in", "computes", PLAIN, "fp32"},
    {"accuracy", "accuracy", FINE_PERCENT, NULL},
    {"test_loss", "test loss", PLAIN, NULL},
    {"test_accuracy", "test accuracy", FINE_PERCENT, NULL},
    {"test_r2", "test R2", PLAIN, NULL},
    {"test_rmse", "test RMSE", PLAIN, NULL},
    {"skipped_steps", "skipped", PLAIN, "0"},
    {"better_widths", "better widths", PLAIN, NULL},
};

typedef struct {
    Figure figure;
    enum { SETTING, DEVICE, CELL } source;
    int width;
} Column;

static const offload_cell *find_cell(const offload_row *row, const char *name)
{
    for (size_t i = 0; i < row->cell_count; i++) {
        if (strcmp(row->cells[i]->name, name) == 0)
            return row->cells[i];
    }
    return NULL;
}

static const char *find_setting(const offload_row *row, const char *path)
{
    for (size_t i = 0; i < row->setting_count; i++) {
        if (strcmp(row->settings[i]->path, path) == 0)
            return row->settings[i]->text;
    }
    return "-";
}

static bool continues_letter(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

static int count_letters(const char *text)
{
    int count = 0;
    for (; *text; text++)
        count += !continues_letter(*text);
    return count;
}

static char printable(char byte)
{
    return (char)((unsigned char)byte < ' ' ? ' ' : byte);
}

static ShortText text_entry(const char *text)
{
    ShortText entry = short_text("%s", text);
    if (strlen(text) > LONGEST_TEXT) {
        char *cut = entry.text + LONGEST_TEXT - 3;
        while (cut > entry.text && continues_letter(*cut))
            cut--;
        memcpy(cut, "...", sizeof "...");
    }
    for (char *letter = entry.text; *letter; letter++)
        *letter = printable(*letter);
    return entry;
}

static ShortText cell_entry(const offload_cell *cell, Style style)
{
    if (!cell || cell->text)
        return text_entry(cell ? cell->text : "-");
    const double number = cell->number;
    if (style == TIME)
        return seconds_text(number);
    if (style == WHOLE)
        return short_text("%.0f", number);
    if (style == PERCENT || style == FINE_PERCENT)
        return short_text("%.*f%%", style == PERCENT ? 1 : 2, 100 * number);
    if (style == RATE && number >= 0.1)
        return short_text("%.*f", (number < 1000) + (number < 10), number);
    return short_text("%.*g", style == RATE ? 2 : 6, number);
}

static ShortText entry_of(const Column *column, const offload_row *row)
{
    if (column->source == CELL)
        return cell_entry(find_cell(row, column->figure.name), column->figure.style);
    if (column->source == SETTING || !row->device)
        return text_entry(find_setting(row, column->figure.name));
    return device_text(row->device);
}

static Figure figure_named(const char *name)
{
    for (size_t i = 0; i < sizeof figures / sizeof *figures; i++) {
        if (strcmp(figures[i].name, name) == 0)
            return figures[i];
    }
    return (Figure){name, name, PLAIN, NULL};
}

/* Without the workload's name. */
static const char *short_path(const char *path)
{
    return strchr(path, '.') ? strchr(path, '.') + 1 : path;
}

typedef struct {
    const offload_sweep *sweep;
    Column columns[MOST_COLUMNS];
    int count;
} Table;

/* Its place, or -1. */
static int find_column(const Table *table, const char *name)
{
    for (int i = 0; i < table->count; i++) {
        if (strcmp(table->columns[i].figure.name, name) == 0)
            return i;
    }
    return -1;
}

static bool has_column(const Table *table, const char *name)
{
    return find_column(table, name) >= 0;
}

/* A cell's column says nothing if it repeats a setting's, as a named block's does. */
static bool says_nothing(const Table *table, const Column *column)
{
    const Column *same_heading = NULL;
    for (int i = 0; column->source == CELL && i < table->count; i++) {
        if (strcmp(table->columns[i].figure.heading, column->figure.heading) == 0)
            same_heading = &table->columns[i];
    }
    for (size_t i = 0; i < table->sweep->row_count; i++) {
        const offload_row *row = table->sweep->rows[i];
        const ShortText repeated = same_heading ? entry_of(same_heading, row) : text_entry("");
        const char *expected = column->figure.usual ? column->figure.usual : repeated.text;
        if (row->status == OFFLOAD_OK && strcmp(entry_of(column, row).text, expected) != 0)
            return false;
    }
    return column->source == CELL;
}

static void add_column(Table *table, int place, Column column)
{
    /* Where precisions are compared, it matters that no step was skipped, or that all is fp32. */
    if (has_column(table, "mlp.precision") || has_column(table, "gemm.precision"))
        column.figure.usual = NULL;
    if (table->count == MOST_COLUMNS || has_column(table, column.figure.name) ||
        says_nothing(table, &column))
        return;
    if (column.source == CELL && strcmp(column.figure.name, "block") == 0 &&
        (has_column(table, "mlp.block") || has_column(table, "gemm.block")))
        column.figure.heading = "used";
    column.width = (int)strlen(column.figure.heading);
    for (size_t i = 0; i < table->sweep->row_count; i++) {
        const int length = count_letters(entry_of(&column, table->sweep->rows[i]).text);
        column.width = length > column.width ? length : column.width;
    }
    memmove(&table->columns[place + 1], &table->columns[place],
            (size_t)(table->count++ - place) * sizeof column);
    table->columns[place] = column;
}

/* A figure that earlier rows lack, such as the spread, goes beside its neighbour in this row. */
static void add_cell_columns(Table *table, const offload_row *row)
{
    int place = table->count;
    for (size_t i = 0; i < row->cell_count; i++) {
        add_column(table, place, (Column){figure_named(row->cells[i]->name), CELL, 0});
        const int found = find_column(table, row->cells[i]->name);
        place = found < 0 ? place : found + 1;
    }
}

static void choose_columns(Table *table)
{
    const offload_sweep *sweep = table->sweep;
    for (size_t i = 0; i < sweep->row_count; i++) {
        for (size_t j = 0; j < sweep->rows[i]->setting_count; j++) {
            const char *path = sweep->rows[i]->settings[j]->path;
            if (strcmp(path, "device") != 0)
                add_column(table, table->count,
                           (Column){{path, short_path(path), PLAIN, NULL}, SETTING, 0});
        }
    }
    add_column(table, table->count, (Column){figure_named("device"), DEVICE, 0});
    for (size_t i = 0; i < sweep->row_count; i++)
        add_cell_columns(table, sweep->rows[i]);
}

/* Figures are aligned to the right. */
static void print_entry(const Column *column, const char *text)
{
    const int bytes = column->width + (int)strlen(text) - count_letters(text);
    printf("  %*s", column->source == CELL ? bytes : -bytes, text);
}

static void print_reason(const char *before, const char *reason)
{
    printf("%sfailed: ", before);
    for (; *reason && *reason != '\n'; reason++)
        putchar(printable(*reason));
    putchar('\n');
}

static void print_row(const Table *table, const offload_row *row)
{
    printf("%4" PRId64, row->run);
    for (const Column *column = table->columns; column < table->columns + table->count; column++) {
        if (!row->reason || column->source != CELL)
            print_entry(column, entry_of(column, row).text);
    }
    const bool is_fastest = row->run == table->sweep->fastest && table->sweep->row_count > 1;
    if (row->reason)
        print_reason("  ", row->reason);
    else
        puts(is_fastest ? "  <- fastest" : "");
}

static void print_table(const offload_sweep *sweep)
{
    Table table = {.sweep = sweep};
    choose_columns(&table);
    putchar('\n');
    if (has_column(&table, "mcps"))
        puts("Times are the median epoch's; MCps is millions of connections a second.");
    if (has_column(&table, "issued_gflops"))
        puts("GFLOP/s counts useful arithmetic; issued also counts that spent on padding.");
    fputs(" run", stdout);
    for (int i = 0; i < table.count; i++)
        print_entry(&table.columns[i], table.columns[i].figure.heading);
    putchar('\n');
    for (size_t i = 0; i < sweep->row_count; i++)
        print_row(&table, sweep->rows[i]);
}

static void print_outcome(const offload_row *row, size_t count)
{
    printf("Run %" PRId64 " of %zu", row->run, count);
    for (size_t i = 0; i < row->setting_count; i++)
        printf(", %s = %s", short_path(row->settings[i]->path),
               text_entry(row->settings[i]->text).text);
    const offload_cell *seconds = find_cell(row, "seconds");
    if (row->reason)
        print_reason(": ", row->reason);
    else
        printf(": %s%s%s%s\n", seconds ? cell_entry(seconds, TIME).text : "done",
               find_cell(row, "mcps") ? " an epoch" : "", device_mark(row->device),
               row->resumed ? " (resumed)" : "");
}

void show_sweep_event(const offload_event *event)
{
    if (event->kind == OFFLOAD_EVENT_ROW)
        print_outcome(event->row, event->sweep->row_count);
    else if (event->kind == OFFLOAD_EVENT_SWEEP)
        print_table(event->sweep);
}

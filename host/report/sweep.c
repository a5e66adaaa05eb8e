/* A sweep's heat maps and its table. One setting runs across a map, and all the others down it. */
#include "report/digest.h"

enum { MOST_COLUMNS = 12 };

static const struct {
    const char *name, *title;
    double factor;
    Unit unit;
    bool lower_is_better;
} figures[] = {
    {"gbps", "Input read", 1e9, UNIT_BYTE_RATE, false},
    {"gflops", "Useful arithmetic", 1e9, UNIT_FLOP_RATE, false},
    {"rows_per_second", "Rows a second", 1, UNIT_COUNT, false},
    {"seconds", "Time", 1, UNIT_SECONDS, true},
    {"loss", "Final loss", 1, UNIT_NONE, true},
    {"test_accuracy", "Test accuracy", 1, UNIT_SHARE, false},
    {"test_rmse", "Test RMSE", 1, UNIT_NONE, true},
};

/* Adds its name to `names`. */
static void keep_cell(Digest *digest, Cells *cells, Labels *names, offload_cell cell)
{
    cell.name = digest_keep(digest, cell.name);
    cell.text = cell.text ? digest_keep(digest, cell.text) : NULL;
    cells->items[cells->count++] = cell;
    labels_add(names, cell.name);
}

void take_row(Digest *digest, const offload_row *row)
{
    SweepRun run = {
        .run = row->run,
        .settings = {digest_allocate(digest, row->setting_count * sizeof(offload_cell)), 0},
        .cells = {digest_allocate(digest, row->cell_count * sizeof(offload_cell)), 0},
        .device = digest_keep(digest, row->device ? row->device->id : NULL),
        .reason = digest_keep(digest, row->reason),
        .origin = origin_of(row->device)};
    for (size_t i = 0; run.settings.items && i < row->setting_count; i++)
        keep_cell(digest, &run.settings, &digest->swept_paths,
                  (offload_cell){row->settings[i]->path, row->settings[i]->text, NAN});
    for (size_t i = 0; run.cells.items && i < row->cell_count; i++)
        keep_cell(digest, &run.cells, &digest->cell_names, *row->cells[i]);
    digest->failed |= !LIST_PUSH(digest->runs, run);
}

static const offload_cell *find_cell(const Cells *cells, const char *name)
{
    for (size_t i = 0; i < cells->count; i++) {
        if (strcmp(cells->items[i].name, name) == 0)
            return &cells->items[i];
    }
    return NULL;
}

static const char *setting_of(const SweepRun *run, const char *path)
{
    const offload_cell *setting = find_cell(&run->settings, path);
    return setting ? setting->text : "\u2013";
}

/* The setting with the most values that still fit across; "" if none does, or there is only one. */
static const char *choose_across(const Digest *digest, const Labels *paths)
{
    const char *best = "";
    size_t most = 1;
    for (size_t i = 0; paths->count > 1 && i < paths->count; i++) {
        Labels values = {0};
        for (size_t k = 0; k < digest->runs.count; k++)
            labels_add(&values, setting_of(&digest->runs.items[k], paths->items[i]));
        if (values.count >= most && values.count <= MOST_COLUMNS) {
            most = values.count;
            best = paths->items[i];
        }
    }
    return best;
}

/* A row's label: its values of the settings that run down; or with no run, their paths. */
static const char *label_down(Digest *digest, const SweepRun *run, const char *across)
{
    SCOPED_TEXT label = {0};
    for (size_t i = 0; i < digest->swept_paths.count; i++) {
        const char *path = digest->swept_paths.items[i];
        if (strcmp(path, across) != 0)
            text_printf(&label, "%s%s", label.length ? " \u00b7 " : "",
                        run ? setting_of(run, path) : path);
    }
    return digest_keep(digest, label.data);
}

static void put_map(Digest *digest, size_t figure, const char *across, Text *page)
{
    HeatMap map = {figures[figure].title, label_down(digest, NULL, across), across,
                   figures[figure].unit,  figures[figure].lower_is_better,  {0}};
    for (size_t i = 0; i < digest->runs.count; i++) {
        const SweepRun *run = &digest->runs.items[i];
        const offload_cell *found = find_cell(&run->cells, figures[figure].name);
        const HeatCell cell = {label_down(digest, run, across),
                               *across ? setting_of(run, across) : "",
                               found ? found->number * figures[figure].factor : NAN, run->origin,
                               *run->reason != '\0'};
        page->failed |= !LIST_PUSH(map.cells, cell);
    }
    heat_map_draw(&map, page);
}

static void add_run(const SweepRun *run, const Labels *paths, const Labels *names, HtmlTable *table)
{
    html_next_row(table);
    html_cell(table, "Run", (double)run->run, UNIT_COUNT);
    for (size_t i = 0; i < paths->count; i++)
        html_text_cell(table, paths->items[i], setting_of(run, paths->items[i]), ORIGIN_HARDWARE);
    html_text_cell(table, "Ran on", run->device, run->origin);
    for (size_t i = 0; i < names->count; i++) {
        const offload_cell *cell = find_cell(&run->cells, names->items[i]);
        if (cell && !cell->text)
            html_cell(table, names->items[i], cell->number, UNIT_NONE);
        else
            html_wrap(html_column(table, names->items[i], false), "<td>",
                      cell ? cell->text : "\u2013", "</td>");
    }
    html_wrap(html_column(table, "Outcome", true),
              *run->reason ? "<td class=\"text bad\">" : "<td class=\"text\">",
              *run->reason ? run->reason : "done", "</td>");
}

void put_sweep(Digest *digest, Text *page)
{
    if (!digest->runs.count)
        return;
    const Labels *paths = &digest->swept_paths, *names = &digest->cell_names;
    const char *across = choose_across(digest, paths);
    html_section(page, "Sweep", "The stronger the colour, the better the figure.");
    if (digest->runs.count < digest->planned_runs)
        text_printf(page, "<p class=\"note\">Only %zu of its %zu runs ended.</p>",
                    digest->runs.count, digest->planned_runs);
    text_append(page, "<div class=\"maps\">");
    for (size_t figure = 0; figure < COUNT_OF(figures); figure++) {
        for (size_t i = 0; i < names->count; i++) {
            if (strcmp(names->items[i], figures[figure].name) == 0)
                put_map(digest, figure, across, page);
        }
    }
    text_append(page, "</div>");

    SCOPED(html_free_table) HtmlTable table = {0};
    for (size_t i = 0; i < digest->runs.count; i++)
        add_run(&digest->runs.items[i], paths, names, &table);
    html_section(page, "Runs", NULL);
    html_put_table(page, &table, digest->runs.count > 30 ? "Show the table" : NULL);
}

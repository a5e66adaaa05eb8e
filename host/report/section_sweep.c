/* A sweep's heat maps and its table. One setting runs across a map, and all the others down it. */
#include "report/heat_map.h"
#include "report/labels.h"
#include "report/sections.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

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
};

static const Field *find_field(const Fields *fields, const char *name)
{
    for (size_t i = 0; i < fields->count; i++) {
        if (strcmp(fields->items[i].name, name) == 0)
            return &fields->items[i];
    }
    return NULL;
}

static const char *setting_of(const SweepRun *run, const char *path)
{
    const Field *setting = find_field(&run->settings, path);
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
static Text label_down(const SweepRun *run, const Labels *paths, const char *across)
{
    Text label = {0};
    for (size_t i = 0; i < paths->count; i++) {
        if (strcmp(paths->items[i], across) != 0)
            text_printf(&label, "%s%s", label.length ? " \u00b7 " : "",
                        run ? setting_of(run, paths->items[i]) : paths->items[i]);
    }
    return label;
}

/* `labels` has one for each run, and then their title. */
static void put_map(const Digest *digest, size_t figure, const Text *labels, const char *across,
                    Text *page)
{
    HeatMap map = {figures[figure].title, text_string(&labels[digest->runs.count]), across,
                   figures[figure].unit,  figures[figure].lower_is_better,          {0}};
    for (size_t i = 0; i < digest->runs.count; i++) {
        const SweepRun *run = &digest->runs.items[i];
        const Field *field = find_field(&run->cells, figures[figure].name);
        const HeatCell cell = {text_string(&labels[i]), *across ? setting_of(run, across) : "",
                               field ? field->number * figures[figure].factor : NAN, run->nature,
                               *run->reason ? "failed" : NULL};
        page->failed |= !LIST_PUSH(map.cells, cell);
    }
    heat_map_draw(&map, page);
}

static void put_maps(const Digest *digest, const Labels *paths, const Labels *names, Text *page)
{
    const size_t count = digest->runs.count;
    const char *across = choose_across(digest, paths);
    Text *labels = calloc(count + 1, sizeof *labels);
    page->failed |= !labels;
    if (!labels)
        return;
    for (size_t i = 0; i <= count; i++)
        labels[i] = label_down(i < count ? &digest->runs.items[i] : NULL, paths, across);
    text_append(page, "<div class=\"maps\">");
    for (size_t figure = 0; figure < COUNT_OF(figures); figure++) {
        for (size_t i = 0; i < names->count; i++) {
            if (strcmp(names->items[i], figures[figure].name) == 0)
                put_map(digest, figure, labels, across, page);
        }
    }
    text_append(page, "</div>");
    for (size_t i = 0; i <= count; i++)
        text_free(&labels[i]);
    free(labels);
}

static void put_run(const SweepRun *run, const Labels *paths, const Labels *names, Text *page)
{
    html_next_row(page);
    html_cell(page, (double)run->run, UNIT_COUNT);
    for (size_t i = 0; i < paths->count; i++)
        html_text_cell(page, setting_of(run, paths->items[i]));
    html_name_cell(page, run->device, run->nature);
    for (size_t i = 0; i < names->count; i++) {
        const Field *cell = find_field(&run->cells, names->items[i]);
        if (cell && !cell->text)
            html_cell(page, cell->number, UNIT_NONE);
        else
            html_wrap(page, "<td>", cell ? cell->text : "\u2013", "</td>");
    }
    html_wrap(page, *run->reason ? "<td class=\"text bad\">" : "<td class=\"text\">",
              *run->reason ? run->reason : "done", "</td>");
}

static void put_runs(const Digest *digest, const Labels *paths, const Labels *names, Text *page)
{
    const bool folded = digest->runs.count > 30;
    html_open_section(page, "Runs", NULL);
    html_open_table(page, folded ? "Show the table" : NULL);
    html_headings(page, "Run");
    for (size_t i = 0; i < paths->count; i++)
        html_wrap(page, "<th class=\"text\">", paths->items[i], "</th>");
    html_headings(page, "<Ran on");
    for (size_t i = 0; i < names->count; i++)
        html_wrap(page, "<th>", names->items[i], "</th>");
    html_headings(page, "<Outcome");
    for (size_t i = 0; i < digest->runs.count; i++)
        put_run(&digest->runs.items[i], paths, names, page);
    html_close_table(page, folded);
    html_close_section(page);
}

void put_sweep(const Digest *digest, Text *page)
{
    if (!digest->runs.count)
        return;
    Labels paths = {0}, names = {0};
    for (size_t i = 0; i < digest->runs.count; i++) {
        const SweepRun *run = &digest->runs.items[i];
        for (size_t k = 0; k < run->settings.count; k++)
            labels_add(&paths, run->settings.items[k].name);
        for (size_t k = 0; k < run->cells.count; k++)
            labels_add(&names, run->cells.items[k].name);
    }
    html_open_section(page, "Sweep", "The stronger the colour, the better the figure.");
    if (digest->runs.count < digest->planned_runs)
        text_printf(page, "<p class=\"note\">Only %zu of its %zu runs ended.</p>",
                    digest->runs.count, digest->planned_runs);
    put_maps(digest, &paths, &names, page);
    html_close_section(page);
    put_runs(digest, &paths, &names, page);
}

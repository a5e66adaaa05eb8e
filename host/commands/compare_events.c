/* What a comparison finds, as public events and as compare.csv. */
#include "commands/compare.h"

#include "io/csv.h"
#include "io/number_text.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

static Status send_device_notices(Comparison *comparison)
{
    for (size_t i = 0; i < comparison->count; i++) {
        const offload_device *handle = comparison->devices[i].handle;
        if (offload_device_notice(handle))
            TRY(job_run_notify(comparison->run, offload_device_notice(handle)));
    }
    return STATUS_OK;
}

Status comparison_start(Comparison *comparison)
{
    if (comparison->started)
        return STATUS_OK;
    comparison->started = true;
    const ComparedDevice *first = comparison->devices;
    while (!first->handle)
        first++;
    TRY(job_run_send(comparison->run, (offload_event){.kind = OFFLOAD_EVENT_START,
                                                      .device = &first->handle->info,
                                                      .start = &(offload_start){0}}));
    TRY(send_device_notices(comparison));
    for (size_t i = 0; i < comparison->count; i++) {
        const char *blocks[MAX_BLOCKS];
        const offload_device_info info = public_device_info(&comparison->devices[i].info, blocks);
        TRY(job_run_send(comparison->run,
                         (offload_event){.kind = OFFLOAD_EVENT_DEVICE, .device = &info}));
    }
    return STATUS_OK;
}

Status comparison_tell_of_long_simulation(Comparison *comparison, const Size *size)
{
    SCOPED_TEXT notice = {0};
    for (const ComparedDevice *compared = comparison->devices;
         compared < comparison->devices + comparison->count; compared++) {
        if (compared->outcome.state != OUTCOME_TIMED || !compared->handle->device->info.simulated)
            continue;
        const Work work = comparison->kind->work(comparison->benchmark, compared->outcome.entry);
        const uint64_t samples =
            max_u64(comparison->run->options.runs, 1) + comparison->run->options.warmup;
        simulation_time_warn(compared->handle->device, &work, (double)samples, size->label,
                             comparison->run->options.runs
                                 ? "leave out --runs, or use smaller inputs"
                                 : "use smaller inputs",
                             &notice);
    }
    return job_run_notify_text(comparison->run, &notice);
}

static offload_size public_size(const Ranking *ranking, const SizeResult *timed)
{
    const Size *size = &timed->size;
    offload_size published = {.number = timed - ranking->sizes.items + 1,
                              .label = size->label,
                              .round = (int64_t)size->round,
                              .work = size->work,
                              .unit = size->unit};
    published.rank = public_shape(&size->shape, published.shape);
    return published;
}

static Status explain_absence(JobRun *run, ComparedDevice *compared, const Size *size)
{
    if (compared->outcome.state == OUTCOME_REFUSED)
        return NOTIFY(run, "%s is passed over: %s", compared->info.id,
                      text_string(&compared->refusal));
    if (compared->outcome.state != OUTCOME_TOO_SLOW || compared->told_too_slow)
        return STATUS_OK;
    compared->told_too_slow = true;
    return NOTIFY(run,
                  "%s is left out at %s, and wherever else it would take too long; give --runs "
                  "to time it at every size",
                  compared->info.id, size->label);
}

static Status explain_conditions(Comparison *comparison, const Outcome *outcome,
                                 const offload_device_info *device)
{
    if (comparison->benchmark->store.spilled)
        TRY(job_run_notify(comparison->run,
                           "inputs and results that exceed half of the memory lie in files, and "
                           "the times include reading and writing them; raise --memory"));
    if (!comparison->run->options.runs && !device->simulated &&
        outcome->samples.count < PACE_FEW_RUNS)
        TRY(job_run_notify(comparison->run,
                           "to end in about a minute, slow samples are repeated less often, or "
                           "not warmed up; --runs and --warmup set the numbers"));
    return STATUS_OK;
}

/* What a first run takes beyond the others is set-up too: drivers compile and allocate late. */
static offload_latency public_latency(Outcome *outcome, const Figures *figures, double work)
{
    const Agreement *agreement = &outcome->agreement;
    return (offload_latency){
        .runs = (int64_t)outcome->samples.count,
        .samples_us = outcome->samples_us.items,
        .p50_us = 1e6 * figures->p50,
        .p99_us = 1e6 * timings_quantile(&outcome->samples, 0.99),
        .spread = timings_spread(&outcome->samples),
        .throughput = work > 0 ? work / figures->p50 : 0,
        .setup_us = 1e6 * (outcome->setup + fmax(outcome->first_seconds - figures->p50, 0)),
        .transfer_us = 1e6 * figures->transfer,
        .kernel_us = 1e6 * figures->kernel,
        .bytes_to_device = outcome->counters.bytes_to_device,
        .bytes_from_device = outcome->counters.bytes_from_device,
        .max_error = agreement->error,
        .tolerance = agreement->tolerance,
        .agrees = agreement_holds(agreement),
        .worst_result = agreement->result[0] ? agreement->result : NULL};
}

static void note_disagreement(Comparison *comparison, const offload_event *event)
{
    const offload_latency *latency = event->latency;
    Text *text = &comparison->disagreement;
    const offload_options *options = &comparison->run->options;
    if (latency->agrees || comparison->ranking.disagree)
        return;
    comparison->ranking.disagree = true;
    text_printf(text, "%s disagrees with %s on `%s` at %s: ", event->device->id, latency->reference,
                latency->worst_result, latency->size->label);
    if (isinf(latency->max_error))
        text_append(text, "where one has NaN, an infinity or only zeros, the other does not; run "
                          "the job on each to see the values");
    else if (!latency->tolerance && (!options->has_tolerance || options->tolerance))
        text_append(text, "its integers differ where no rounding can explain it; run the job on "
                          "each to see the values");
    else
        text_printf(text,
                    "the error is %.3g, and the tolerance %g; if that is close enough, raise "
                    "--tolerance",
                    latency->max_error, latency->tolerance);
}

static Status send_latencies(Comparison *comparison, const SizeResult *timed)
{
    const offload_size size = public_size(&comparison->ranking, timed);
    const char *reference = NULL;
    for (size_t i = 0; i < comparison->count; i++) {
        if (!timed->figures[i].ran)
            continue;
        Outcome *outcome = &comparison->devices[i].outcome;
        const offload_device_info *device = &comparison->devices[i].handle->info;
        offload_latency latency = public_latency(outcome, &timed->figures[i], size.work);
        latency.setup_us = device->simulated ? 0 : latency.setup_us;
        latency.size = &size;
        latency.resident = comparison->ranking.resident;
        latency.reference = reference = reference ? reference : device->id;
        latency.place = ranking_place(&comparison->ranking, timed, i);
        const offload_event event = {
            .kind = OFFLOAD_EVENT_LATENCY, .device = device, .latency = &latency};
        note_disagreement(comparison, &event);
        comparison_add_row(comparison, &event);
        TRY(job_run_send(comparison->run, event));
        TRY(job_run_send_model(comparison->run, &outcome->modelled,
                               (ModelledWork){size.rank, .shape = size.shape},
                               (offload_event){.device = device, .size = &size}));
        TRY(explain_conditions(comparison, outcome, device));
    }
    return STATUS_OK;
}

Status comparison_report(Comparison *comparison, const Size *size)
{
    TRY(send_device_notices(comparison));
    SizeResult timed = {.size = *size};
    bool any_ran = false;
    for (size_t i = 0; i < comparison->count; i++) {
        TRY(explain_absence(comparison->run, &comparison->devices[i], size));
        Outcome *outcome = &comparison->devices[i].outcome;
        if (outcome->samples.count)
            timed.figures[i] =
                (Figures){true, timings_median(&outcome->samples),
                          timings_median(&outcome->transfers), timings_median(&outcome->kernels),
                          outcome->counters.bytes_to_device + outcome->counters.bytes_from_device};
        any_ran |= timed.figures[i].ran;
    }
    if (!any_ran)
        return STATUS_OK;
    Ranking *ranking = &comparison->ranking;
    TRY(LIST_ADD(ranking->sizes, timed));
    return send_latencies(comparison, &ranking->sizes.items[ranking->sizes.count - 1]);
}

static Status send_crossover(Comparison *comparison, size_t device, size_t other)
{
    const Ranking *ranking = &comparison->ranking;
    const SizeResult *timed = ranking_crossover(ranking, device, other);
    if (!timed)
        return STATUS_OK;
    const offload_size size = public_size(ranking, timed);
    const offload_crossover crossover = {ranking->devices[device].id, ranking->devices[other].id,
                                         &size};
    return job_run_send(comparison->run,
                        (offload_event){.kind = OFFLOAD_EVENT_CROSSOVER, .crossover = &crossover});
}

Status comparison_conclude(Comparison *comparison)
{
    const Ranking *ranking = &comparison->ranking;
    for (size_t i = 0; i < ranking->count; i++) {
        for (size_t other = 0; other < ranking->count; other++)
            TRY(send_crossover(comparison, i, other));
    }
    SCOPED_TEXT sentence = {0};
    const offload_verdict verdict = verdict_of(ranking, &sentence);
    TRY(text_status(&sentence));
    TRY(job_run_send(comparison->run,
                     (offload_event){.kind = OFFLOAD_EVENT_VERDICT, .verdict = &verdict}));
    return ranking->disagree ? FAIL(STATUS_DISAGREED, "%s", text_string(&comparison->disagreement))
                             : STATUS_OK;
}

/* The table is no part of a run, so the folder's list of files never names it, and no run moves it
 * aside. Scripts depend on the columns: add to them, but never change one. */
#define TABLE_FILE "compare.csv"
/* These tell our file from another of that name. */
#define FIRST_COLUMNS "size,label,work,unit,device,emulated,"

/* Fields of the latency event. */
static const char *const columns[] = {"size",        "label",     "work",       "unit",
                                      "device",      "emulated",  "runs",       "p50_us",
                                      "p99_us",      "spread",    "throughput", "setup_us",
                                      "transfer_us", "kernel_us", "max_error",  "agrees"};

static Status find_path(const Comparison *comparison, Text *path)
{
    text_printf(path, "%s" TABLE_FILE, output_folder_path(comparison->run->folder));
    TRY(text_status(path));
    char start[sizeof FIRST_COLUMNS];
    file_read_start(path->data, start, sizeof start);
    if (strcmp(start, FIRST_COLUMNS) == 0 || access(path->data, F_OK) != 0)
        return STATUS_OK;
    return FAIL(STATUS_INVALID,
                "the comparison would replace %s, which offload did not write; move that "
                "file, or choose another output folder",
                path->data);
}

Status comparison_open_table(Comparison *comparison)
{
    JobRun *run = comparison->run;
    if (!run->options.out)
        return STATUS_OK;
    TRY(output_folder_open(run->options.out, &run->folder));
    SCOPED_TEXT path = {0};
    return find_path(comparison, &path);
}

void comparison_add_row(Comparison *comparison, const offload_event *event)
{
    Text *csv = &comparison->csv;
    for (size_t i = 0, count = csv->length ? 0 : COUNT_OF(columns); i < count; i++)
        text_printf(csv, "%s%s", columns[i], i + 1 < count ? "," : "\n");
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        bool is_count;
        const offload_cell cell = event_cell(event, columns[i], &is_count);
        const NumberText number =
            is_count ? integer_text((int64_t)cell.number) : real_text(cell.number);
        (i ? csv_append_cell : text_append)(csv, cell.text ? cell.text : number.text);
    }
    text_append(csv, "\n");
}

Status comparison_write_table(const Comparison *comparison)
{
    const Text *csv = &comparison->csv;
    if (!comparison->run->folder || !csv->length)
        return STATUS_OK;
    TRY(text_status(csv));
    SCOPED_TEXT path = {0};
    SCOPED_TEXT kept = {0};
    TRY(find_path(comparison, &path));
    if (access(path.data, F_OK) == 0)
        TRY(file_keep(path.data, &kept));
    TRY(file_replace(path.data, csv->data, csv->length, true));
    return kept.length
               ? NOTIFY(comparison->run, "the earlier %s is kept as %s", path.data, kept.data)
               : STATUS_OK;
}

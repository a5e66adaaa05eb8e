#include "rounds/events.h"

#include "session/model_event.h"

#include <stdlib.h>

static Status translate_files(Translator *to, const MatrixReport *report)
{
    to->files.count = to->file_pointers.count = 0;
    for (size_t i = 0; i < report->file_count; i++) {
        const MatchedFile *from = &report->files[i];
        if (!LIST_PUSH(to->files, (offload_matched_file){from->input, from->name}))
            return FAIL_NO_MEMORY();
    }
    for (size_t i = 0; i < report->file_count; i++) {
        if (!LIST_PUSH(to->file_pointers, &to->files.items[i]))
            return FAIL_NO_MEMORY();
    }
    return STATUS_OK;
}

Status translator_send_matrix(Translator *to, const MatrixReport *report)
{
    to->values.count = to->value_pointers.count = 0;
    for (size_t i = 0; i < report->value_count; i++) {
        const ReportedValue *from = &report->values[i];
        if (!LIST_PUSH(to->values,
                       (offload_value){public_form(from->value), from->data, from->mapped}))
            return FAIL_NO_MEMORY();
    }
    for (size_t i = 0; i < report->value_count; i++) {
        if (!LIST_PUSH(to->value_pointers, &to->values.items[i]))
            return FAIL_NO_MEMORY();
    }
    TRY(translate_files(to, report));
    offload_device_info earlier;
    if (report->earlier_device)
        earlier = kept_device_info(report->earlier_device);
    offload_device_info maker;
    if (report->maker.device)
        maker = kept_device_info(report->maker.device);
    const offload_result result = {.round = (int64_t)report->id.round,
                                   .matrix = (int64_t)report->id.matrix,
                                   .value_count = report->value_count,
                                   .values = to->value_pointers.items,
                                   .file_count = report->file_count,
                                   .files = to->file_pointers.items,
                                   .resumed = report->resumed,
                                   .earlier_device = report->earlier_device ? &earlier : NULL,
                                   .device = report->maker.device ? &maker : NULL,
                                   .process_rank = report->maker.rank,
                                   .parts = report->maker.parts};
    return job_run_send(to->run, (offload_event){.kind = OFFLOAD_EVENT_RESULT, .result = &result});
}

static Status translate_shares(Translator *to, const RoundReport *report)
{
    to->shares.count = to->share_pointers.count = 0;
    for (size_t i = 0; i < report->share_count; i++) {
        const Share *from = &report->shares[i];
        const offload_share share = {NULL, from->rank, (int64_t)from->matrices,
                                     (int64_t)from->parts, from->seconds};
        if (!LIST_PUSH(to->shares, (TranslatedShare){share, kept_device_info(from->device)}))
            return FAIL_NO_MEMORY();
    }
    for (size_t i = 0; i < report->share_count; i++) {
        TranslatedShare *translated = &to->shares.items[i];
        translated->share.device = &translated->device;
        if (!LIST_PUSH(to->share_pointers, &translated->share))
            return FAIL_NO_MEMORY();
    }
    return STATUS_OK;
}

/* NULL for the run's own. An emulated member stands for the team, so that its figures are labelled.
 */
static const KeptDevice *device_of_round(const RoundReport *report)
{
    for (size_t i = 0; i < report->share_count; i++) {
        if (report->shares[i].device->emulated)
            return report->shares[i].device;
    }
    return report->share_count ? report->shares[0].device : report->earlier_device;
}

Status translator_send_round(Translator *to, const RoundReport *report)
{
    to->summaries.count = to->summary_pointers.count = 0;
    for (size_t i = 0; i < report->summary_count; i++) {
        const Summary *from = &report->summaries[i];
        if (!LIST_PUSH(to->summaries,
                       (offload_summary){from->name, from->mean, from->standard_error}))
            return FAIL_NO_MEMORY();
    }
    for (size_t i = 0; i < report->summary_count; i++) {
        if (!LIST_PUSH(to->summary_pointers, &to->summaries.items[i]))
            return FAIL_NO_MEMORY();
    }
    TRY(translate_shares(to, report));
    const offload_counters counters = public_counters(&report->counters, report->passes);
    offload_round round = {.round = (int64_t)report->round,
                           .matrices = (int64_t)report->matrices,
                           .rank = report->shape.rank,
                           .seconds = report->seconds,
                           .input_bytes = report->input_bytes,
                           .counters = &counters,
                           .summary_count = report->summary_count,
                           .summaries = to->summary_pointers.items,
                           .resumed_matrices = (int64_t)report->resumed_matrices,
                           .share_count = report->share_count,
                           .shares = to->share_pointers.items,
                           .bytes_exchanged = report->bytes_exchanged};
    for (int axis = 0; axis < round.rank; axis++)
        round.shape[axis] = (int64_t)report->shape.dims[axis];
    const KeptDevice *kept = device_of_round(report);
    offload_device_info device;
    if (kept)
        device = kept_device_info(kept);
    TRY(job_run_send(to->run, (offload_event){.kind = OFFLOAD_EVENT_ROUND,
                                              .device = kept ? &device : NULL,
                                              .round = &round}));
    Timeline *timeline = to->run->device->device->timeline;
    Modelled modelled;
    if (!timeline_stop(timeline, &modelled))
        return STATUS_OK;
    timeline_start(timeline);
    const ModelSubject subject = {round.rank, round.shape,
                                  .frames = report->live ? report->matrices : 0};
    return send_model(to->run, &modelled, subject);
}

void translator_free(Translator *to)
{
    free(to->values.items);
    free((void *)to->value_pointers.items);
    free(to->files.items);
    free((void *)to->file_pointers.items);
    free(to->shares.items);
    free((void *)to->share_pointers.items);
    free(to->summaries.items);
    free((void *)to->summary_pointers.items);
}

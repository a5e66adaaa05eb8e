#include "gemm/resume.h"

#include "io/number_text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define PRODUCT_RECORD "product"

/* The setting says how the file is read; the job's folder may move. */
static void describe_file(const Setting *setting, const InputFile *file, Text *text)
{
    setting_append_json(setting, text);
    text_printf(text, " (%" PRId64 " bytes, modified at %" PRId64 " ns)",
                (int64_t)file->file.source.st_size, input_file_modified_ns(file));
}

static void describe_operand(const JobRun *run, const GemmSettings *settings,
                             const Operands *operands, Part part, Text *text)
{
    if (operands->files[part])
        describe_file(setting_member(run->settings.workload, operand_names[part]),
                      operands->files[part], text);
    else if (part != PART_BIAS)
        text_printf(text, "random with seed %" PRIu64, settings->seed);
    else
        text_append(text, settings->operands[part].is_number
                              ? real_text(settings->operands[part].number).text
                              : "not set");
}

static bool job_writes(const void *context, const char *name)
{
    (void)context;
    return strcmp(name, PRODUCT_FILE) == 0;
}

static Status take_record(void *context, Record *record)
{
    ProductReport *report = context, taken = *report;
    if (strcmp(record->kind, PRODUCT_RECORD) != 0)
        return STATUS_OK;
    taken.device = record_device(record);
    snprintf(taken.block, sizeof taken.block, "%s", record_text(record));
    taken.product.padding = record_real(record);
    taken.product.native = record_number(record);
    taken.product.streamed = record_number(record);
    taken.product.runs = record_number(record);
    taken.product.seconds = record_real(record);
    taken.product.spread = record_real(record);
    taken.counters.kernel_seconds = record_real(record);
    taken.counters.transfer_seconds = record_real(record);
    taken.counters.bytes_to_device = (uint64_t)record_number(record);
    taken.counters.bytes_from_device = (uint64_t)record_number(record);
    taken.product.resumed = true;
    if (!record->malformed)
        *report = taken;
    return STATUS_OK;
}

static bool product_is_there(const JobRun *run, const Operands *operands)
{
    Text path = {0};
    text_printf(&path, "%s" PRODUCT_FILE, output_folder_path(run->folder));
    DType dtype;
    Shape shape;
    const bool readable = array_file_describe(&(ArrayFileSpec){.path = text_string(&path)},
                                              (Poll){0}, &dtype, &shape, NULL) == STATUS_OK;
    text_free(&path);
    return readable && dtype == DTYPE_FLOAT32 && shape_equal(&shape, &operands->shape);
}

static Status begin(JobRun *run, const GemmSettings *settings, const Operands *operands,
                    const Text described[PART_C], JournalIntent *intent, Journal *journal)
{
    static const char *const names[] = {
        "gemm.a",     "gemm.b",          "gemm.bias",     "gemm.m",           "gemm.n",
        "gemm.k",     "gemm.alpha",      "gemm.beta",     "gemm.transpose_a", "gemm.transpose_b",
        "gemm.block", "gemm.activation", "gemm.precision"};
    const GemmForm *form = &operands->problem.form;
    const NumberText numbers[] = {integer_text((int64_t)form->m), integer_text((int64_t)form->n),
                                  integer_text((int64_t)form->k), real_text(settings->alpha),
                                  real_text(settings->beta)};
    const char *values[COUNT_OF(names)], **value = values;
    for (Part part = 0; part < PART_C; part++) {
        TRY(text_status(&described[part]));
        *value++ = text_string(&described[part]);
        if (operands->files[part])
            TRY(file_set_add(intent->inputs, &operands->files[part]->file.source));
    }
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        *value++ = numbers[i].text;
    *value++ = settings->transpose_a ? "true" : "false";
    *value++ = settings->transpose_b ? "true" : "false";
    *value++ = settings->block ? settings->block : "auto";
    *value++ = activation_names[settings->activation];
    *value = precision_names[settings->precision];
    JournalIntent whole = *intent;
    whole.names = names;
    whole.values = values;
    whole.count = COUNT_OF(names);
    TRY(job_journal_begin(run, &whole, journal));
    /* Now, so that a power cut cannot leave a list that has reached the disk without it. */
    return output_folder_claim(run->folder, PRODUCT_FILE);
}

Status gemm_journal_begin(JobRun *run, const GemmSettings *settings, const Operands *operands,
                          Journal *journal, ProductReport *report)
{
    Text described[PART_C] = {0};
    FileSet inputs = {0};
    ProductReport earlier = *report;
    for (Part part = 0; part < PART_C; part++)
        describe_operand(run, settings, operands, part, &described[part]);
    JournalIntent intent = {.kind = "gemm",
                            .take = take_record,
                            .writes = job_writes,
                            .context = &earlier,
                            .inputs = &inputs};
    const Status status = begin(run, settings, operands, described, &intent, journal);
    if (status == STATUS_OK && earlier.product.resumed && product_is_there(run, operands))
        *report = earlier;
    for (Part part = 0; part < PART_C; part++)
        text_free(&described[part]);
    file_set_free(&inputs);
    return status;
}

Status gemm_journal_finish(JobRun *run, Journal *journal, const ProductReport *report, Poll poll)
{
    Text names = {0};
    text_append_bytes(&names, PRODUCT_FILE, sizeof PRODUCT_FILE);
    const Status status = output_folder_sync(run->folder, &names, poll);
    text_free(&names);
    TRY(status);
    const KeptDevice device = KEEP_DEVICE(&run->device->info);
    journal_begin(journal, PRODUCT_RECORD);
    journal_put_device(journal, &device);
    journal_put_text(journal, report->block);
    journal_put_real(journal, report->product.padding);
    journal_put_number(journal, report->product.native);
    journal_put_number(journal, report->product.streamed);
    journal_put_number(journal, report->product.runs);
    journal_put_real(journal, report->product.seconds);
    journal_put_real(journal, report->product.spread);
    journal_put_real(journal, report->counters.kernel_seconds);
    journal_put_real(journal, report->counters.transfer_seconds);
    journal_put_number(journal, (int64_t)report->counters.bytes_to_device);
    journal_put_number(journal, (int64_t)report->counters.bytes_from_device);
    journal_end(journal);
    return journal_sync(journal);
}

#include "mlp/epochs.h"

#include "io/csv.h"
#include "io/number_text.h"

#include <stdio.h>
#include <string.h>

static void append_word(Text *text, const char *word, const char *end)
{
    text_append_bytes(text, word, strcspn(word, "\t\n"));
    text_append(text, end);
}

void epochs_append_lines(const Epochs *epochs, Text *text)
{
    for (size_t i = 0; i < epochs->count; i++) {
        const EpochRecord *record = &epochs->items[i];
        for (int figure = 0; figure < FIGURE_COUNT; figure++)
            append_word(text, real_text(record->figures[figure]).text, "\t");
        append_word(text, record->block, "\t");
        append_word(text, record->device_id, "\t");
        append_word(text, record->device_kind, "\t");
        append_word(text, record->device_name, "\n");
    }
}

static bool take_word(const char **at, char end, char *word, size_t size)
{
    const size_t length = strcspn(*at, "\t\n");
    if ((*at)[length] != end)
        return false;
    snprintf(word, size, "%.*s", (int)length, *at);
    *at += length + 1;
    return true;
}

/* These figures become integers again. */
static bool has_sound_counts(const EpochRecord *record)
{
    const double skipped = record->figures[FIGURE_SKIPPED_STEPS];
    const double cores = record->figures[FIGURE_CORES];
    return skipped >= 0 && skipped <= 0x1p62 && cores >= 0 && cores <= INT32_MAX;
}

static bool take_record(const char **at, EpochRecord *record)
{
    for (int figure = 0; figure < FIGURE_COUNT; figure++) {
        NumberText number;
        if (!take_word(at, '\t', number.text, sizeof number.text))
            return false;
        record->figures[figure] = parse_double(number.text, NULL);
    }
    return take_word(at, '\t', record->block, sizeof record->block) &&
           take_word(at, '\t', record->device_id, sizeof record->device_id) &&
           take_word(at, '\t', record->device_kind, sizeof record->device_kind) &&
           take_word(at, '\n', record->device_name, sizeof record->device_name);
}

Status epochs_parse_lines(const char *text, Epochs *epochs)
{
    while (*text) {
        EpochRecord record = {0};
        if (!take_record(&text, &record) || !has_sound_counts(&record))
            return FAIL(STATUS_INVALID, "an epoch's record is malformed");
        if (!LIST_PUSH(*epochs, record))
            return FAIL_NO_MEMORY();
    }
    return STATUS_OK;
}

void epochs_append_table(const Epochs *epochs, EpochColumns columns, Text *text)
{
    const struct {
        const char *name;
        bool shown;
    } headings[] = {
        [FIGURE_LOSS] = {"loss", true},
        [FIGURE_ACCURACY] = {"accuracy", columns.accuracy},
        [FIGURE_TEST_LOSS] = {"test_loss", columns.test_loss},
        [FIGURE_TEST_ACCURACY] = {"test_accuracy", columns.test_accuracy},
        [FIGURE_LOSS_SCALE] = {"loss_scale", columns.loss_scale},
        [FIGURE_SKIPPED_STEPS] = {"skipped_steps", columns.loss_scale},
        [FIGURE_SECONDS] = {"seconds", true},
        [FIGURE_MCPS] = {"mcps", true},
        [FIGURE_GFLOPS] = {"gflops", true},
        [FIGURE_PADDING] = {"padding", true},
    };
    text_append(text, "epoch");
    for (size_t i = 0; i < COUNT_OF(headings); i++) {
        if (headings[i].shown)
            csv_append_cell(text, headings[i].name);
    }
    text_append(text, ",block,device,emulated\n");
    for (size_t epoch = 0; epoch < epochs->count; epoch++) {
        const EpochRecord *record = &epochs->items[epoch];
        text_append(text, integer_text((int64_t)epoch + 1).text);
        for (size_t i = 0; i < COUNT_OF(headings); i++) {
            const double figure = record->figures[i];
            if (headings[i].shown)
                text_printf(
                    text, ",%s",
                    (i == FIGURE_SKIPPED_STEPS ? integer_text((int64_t)figure) : real_text(figure))
                        .text);
        }
        csv_append_cell(text, record->block);
        csv_append_cell(text, record->device_id);
        text_append(text, record->figures[FIGURE_EMULATED] != 0 ? ",1\n" : ",0\n");
    }
}

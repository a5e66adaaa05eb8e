/* A model with its metadata, or a checkpoint. */
#include "fuzz.h"

#include "io/safetensors.h"
#include "mlp/checkpoint.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SUM_KEY "metadata_checksum"
enum { SUM_DIGITS = 16 };

static const char *write_file(const Text *file)
{
    return scratch_write("x.safetensors", text_bytes(file));
}

/* The header ends at a NUL, and gets its length put before it. */
static void append_with_length(Text *file, Bytes input)
{
    const Bytes header = take_until(&input, '\0');
    append_little_endian(file, header.size, 8);
    text_append_bytes(file, header.data, header.size);
    text_append_bytes(file, input.data, input.size);
}

static void repair_checksum(Text *file)
{
    static const char lead[] = SUM_KEY "\": \"";
    Safetensors opened;
    char *at = memmem(file->data, file->length, lead, strlen(lead));
    if (safetensors_open(write_file(file), &opened) == STATUS_OK && at &&
        (size_t)(at - file->data) + strlen(lead) + SUM_DIGITS <= file->length) {
        char digits[SUM_DIGITS + 1];
        snprintf(digits, sizeof digits, "%016" PRIx64,
                 metadata_checksum(&opened.metadata, SUM_KEY));
        memcpy(at + strlen(lead), digits, SUM_DIGITS);
    }
    safetensors_close(&opened);
}

static Status read_model(const char *path)
{
    const MlpSettings settings = {.input_scale = 1, .weights.spec.path = path};
    Model model = {.scaling.factor = 1};
    uint64_t memory = 16 * MIB;
    const Status status = model_read(&settings, &memory, &model);
    REQUIRE(status != STATUS_OK || model.network.layer_count > 0);
    model_free(&model);
    return status;
}

/* As the run of tests/formats/mlp_v1 would. */
static Status read_checkpoint(const char *path)
{
    enum { PARAMETERS = 26 };
    float parameters[PARAMETERS], first[PARAMETERS], second[PARAMETERS];
    Checkpoint checkpoint = {.parameter_count = PARAMETERS,
                             .moment_count = 2,
                             .state = {.parameters = parameters, .moments = {first, second}}};
    Fingerprint fingerprint = {0};
    fingerprint_put(&fingerprint, "mlp.layers", "[3, 4, 2]");
    checkpoint.fingerprint = &fingerprint;
    const Status status = checkpoint_read(path, &checkpoint);
    Text table = {0};
    int32_t class = 0; /* so that it has every column */
    const MlpTask task = {&(MlpSettings){.precision = PRECISION_FP16},
                          .test.dataset = &(Dataset){.classes = &class}};
    epochs_append_table(&checkpoint.epochs, &task, &table);
    text_free(&table);
    fingerprint_free(&fingerprint);
    free(checkpoint.epochs.items);
    return status;
}

Status fuzz_safetensors(Bytes input)
{
    const bool is_checkpoint = take_choice(&input, 2), repairs = take_choice(&input, 2);
    Text file = {0};
    if (repairs)
        append_with_length(&file, input);
    else
        text_append_bytes(&file, input.data, input.size);
    if (repairs && is_checkpoint)
        repair_checksum(&file);
    const Status status = (is_checkpoint ? read_checkpoint : read_model)(write_file(&file));
    text_free(&file);
    return status;
}

/* Tells the formats of trained networks apart. */
#include "mlp/importers.h"

#include "core/optional_library.h"
#include "mlp/chain.h"

#ifndef OFFLOAD_PROTOBUF_LIBRARY
Status onnx_read(const ArrayFile *file, const MlpSettings *settings, uint64_t *memory, Model *model)
{
    (void)settings;
    (void)memory;
    (void)model;
    return optional_library_absent("libprotobuf-c-dev", file->array.path);
}
#endif

#define FROM_TORCH                                                                                 \
    "a file of torch.save's, which is a pickle and could run any code; if you trust it, load it "  \
    "in Python, and pass the module as weights, export it with torch.onnx.export(model, "          \
    "(example,), \"model.onnx\"), or save its state_dict with safetensors.torch.save_file"
#define FROM_PICKLE                                                                                \
    "a pickle, which could run any code; if you trust it, load it in Python, and save the model "  \
    "with offload.MLP(weights=model).save(\"model.safetensors\")"
#define FROM_KERAS                                                                                 \
    "a Keras model; load it with keras.models.load_model, call it on a sample, and export it "     \
    "with model.export(\"model.onnx\", format=\"onnx\")"

static const struct {
    const char *endings, *what;
} unread_formats[] = {
    {" .pt .pth .ckpt ", FROM_TORCH},
    {" .pkl .pickle .joblib .sav ", FROM_PICKLE},
    {" .keras .h5 .hdf5 ", FROM_KERAS},
    {" .pb .tflite ", "a TensorFlow model; convert it with python -m tf2onnx.convert"},
    {" .npz ", "an archive of NumPy's; save it with safetensors.numpy.save_file(dict(numpy.load("
               "path)), \"model.safetensors\")"},
};

/* NULL if it is none of those. */
static const char *unread_format(const char *ending, const char *start)
{
    for (size_t i = 0; *ending && i < COUNT_OF(unread_formats); i++) {
        if (words_include(unread_formats[i].endings, ending))
            return unread_formats[i].what;
    }
    if (start[0] == '\x80' && start[1] >= 3 && start[1] <= 5)
        return FROM_PICKLE;
    return string_starts_with(start, "\x89HDF") ? FROM_KERAS : NULL;
}

Status model_import(const MlpSettings *settings, uint64_t *memory, Model *model, bool *is_taken)
{
    const char *path = settings->weights.spec.path, *dot = strrchr(path, '.');
    *is_taken = true;
    if (settings->chain)
        return chain_build(settings->chain, settings, memory, model);
    SCOPED(array_file_close) ArrayFile file = {0};
    TRY(array_file_open_bytes(path, &file));
    char start[32] = "", ending[16] = "";
    TRY(file_read_at(file.source_fd, path, start,
                     min_u64((uint64_t)file.source.st_size, sizeof start - 1), 0));
    for (size_t i = 0; dot && dot[i] && i + 1 < sizeof ending; i++)
        ending[i] = (char)lower_case(dot[i]);
    /* Contents count for more than names. An ONNX file starts with its field 1, a small number. */
    const bool has_header = start[8] == '{' && little_endian(start + 4, 4) == 0;
    const bool has_version = start[0] == '\x08' && start[1] > 0 && start[1] < 32 && start[2];
    *is_taken = !has_header && !string_starts_with(start, "version https://git-lfs");
    if (!*is_taken)
        return STATUS_OK;
    const char *what = unread_format(ending, start);
    if (what && (!has_version || strcmp(ending, ".pb") == 0))
        return FAIL(STATUS_INVALID, "%s is %s", path, what);
    *is_taken = has_version || (strcmp(ending, ".onnx") == 0 && !string_starts_with(start, "PK"));
    return *is_taken ? onnx_read(&file, settings, memory, model) : STATUS_OK;
}

/* What a gemm job asks for. Its text is borrowed from whoever read the job. */
#ifndef OFFLOAD_GEMM_SETTINGS_H
#define OFFLOAD_GEMM_SETTINGS_H

#include "gemm/task.h"
#include "io/array_file.h"
#include "io/saving.h"

typedef struct {
    double value;
    Place place;
} RealSetting;

/* A, B or the bias. With no file, A and B are random. */
typedef struct {
    ArrayFileSpec file; /* the settings own its path, or NULL, and its list of columns */
    Place place;
} OperandSettings;

typedef struct {
    OperandSettings operands[PART_C];
    struct {
        bool given;
        uint64_t value;
        Place place;
    } sizes[AXIS_COUNT];
    uint64_t seed;
    bool transposes[2];
    bool bias_is_number;
    RealSetting alpha, beta, bias;
    Activation activation;
    double negative_slope;   /* of leaky ReLU */
    GemmPrecision precision; /* GEMM_PRECISION_COUNT for that of the operands */
    const char *block;       /* NULL for auto */
    SaveFormat save_format;
    Place place, activation_place, block_place;
} GemmSettings;

/* "m", "n", "k". */
extern const char *const size_names[AXIS_COUNT];

#endif

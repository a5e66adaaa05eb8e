/* The epilogue, as a part of support_kernels.h. A piece of the sums goes
 * through a buffer of whole vectors, on which the compiler vectorises the shared activations. */
#ifndef OFFLOAD_BACKEND_CPU_GEMM_FINISH_KERNEL_H
#define OFFLOAD_BACKEND_CPU_GEMM_FINISH_KERNEL_H

enum { PIECE_FLOATS = 1024 };

typedef struct {
    int64_t row, column, rows, columns;
    int64_t width; /* of its rows in a buffer */
} Piece;

INLINED void scale_with(const BiasLayout layout, const Finishing *f, Piece piece, float *z)
{
    const Vector alpha = broadcast(&f->alpha), beta = broadcast(&f->beta);
    for (int64_t row = piece.row; row < piece.row + piece.rows; row++, z += piece.width) {
        const float *const sums = (const float *)(f->sums + row * f->sums_row_bytes) + piece.column;
        const float *const bias =
            layout == BIAS_NONE ? NULL : (const float *)(f->bias + row * f->bias_row_bytes);
        const Vector for_row = layout == BIAS_ACROSS_ROW ? beta * broadcast(bias) : (Vector){0};
        for (int64_t j = 0; j < piece.columns; j += LANES) {
            const int64_t left = piece.columns - j;
            const Vector sum = load_stored(PRECISION_FP32, (const char *)(sums + j), left);
            const Vector added =
                layout == BIAS_ALONG_ROWS
                    ? beta *
                          load_stored(PRECISION_FP32, (const char *)(bias + piece.column + j), left)
                    : for_row;
            store(z + j, layout == BIAS_NONE ? alpha * sum : multiply_add(alpha, sum, added));
        }
    }
}

static void scale_piece(const Finishing *f, Piece piece, float *z)
{
    if (!f->bias)
        scale_with(BIAS_NONE, f, piece, z);
    else if (f->form->bias == BIAS_ALONG_ROWS)
        scale_with(BIAS_ALONG_ROWS, f, piece, z);
    else
        scale_with(BIAS_ACROSS_ROW, f, piece, z);
}

INLINED void store_as(const Precision precision, char *to, int64_t row_bytes, Piece piece,
                      const float *z)
{
    const int64_t size = (int64_t)precision_size(precision);
    to += piece.row * row_bytes + piece.column * size;
    for (int64_t row = 0; row < piece.rows; row++, to += row_bytes, z += piece.width) {
        for (int64_t j = 0; j < piece.columns; j += LANES)
            store_stored(precision, to + j * size, load(z + j), piece.columns - j);
    }
}

static void store_piece(Precision precision, char *to, int64_t row_bytes, Piece piece,
                        const float *z)
{
    FOR_PRECISION(precision, store_as, to, row_bytes, piece, z);
}

INLINED void activate_with(const Activation activation, float leak, float *restrict z,
                           const float *restrict saved, int64_t vectors)
{
    if (saved) {
        for (int64_t i = 0; i < vectors * LANES; i++)
            z[i] *= activation_slope(activation, leak, saved[i]);
    } else {
        for (int64_t i = 0; i < vectors * LANES; i++)
            z[i] = activation_value(activation, leak, z[i]);
    }
}

/* With `saved`, it multiplies by the slope there instead. */
static void activate(const GemmForm *form, float *z, const float *saved, int64_t vectors)
{
    const float leak = form->negative_slope;
    switch (form->activation) {
    case ACTIVATION_LEAKY_RELU:
        activate_with(ACTIVATION_LEAKY_RELU, leak, z, saved, vectors);
        break;
    case ACTIVATION_RELU: activate_with(ACTIVATION_RELU, leak, z, saved, vectors); break;
    case ACTIVATION_TANH: activate_with(ACTIVATION_TANH, leak, z, saved, vectors); break;
    case ACTIVATION_SIGMOID: activate_with(ACTIVATION_SIGMOID, leak, z, saved, vectors); break;
    case ACTIVATION_GELU: activate_with(ACTIVATION_GELU, leak, z, saved, vectors); break;
    default: break;
    }
}

static void finish_piece(const Finishing *f, Piece piece)
{
    _Alignas(64) float z[PIECE_FLOATS], saved[PIECE_FLOATS];
    const GemmForm *form = f->form;
    const bool differentiates = form->epilogue == EPILOGUE_DIFFERENTIATE;
    scale_piece(f, piece, z);
    if (form->epilogue == EPILOGUE_ACTIVATE_AND_SAVE)
        store_piece(form->output, f->saved, f->saved_row_bytes, piece, z);
    if (differentiates) {
        const char *const from = f->saved + piece.row * f->saved_row_bytes +
                                 piece.column * (int64_t)precision_size(form->output);
        pack_copy((char *)saved, piece.width * REAL_BYTES,
                  (Stored){from, f->saved_row_bytes, form->output}, piece.rows, piece.columns);
    }
    activate(form, z, differentiates ? saved : NULL, piece.rows * piece.width / LANES);
    store_piece(form->output, f->c, f->c_row_bytes, piece, z);
}

INLINED void finish_rows_with(const Activation activation, const Finishing *f)
{
    const float alpha = f->alpha, beta = f->beta, leak = f->form->negative_slope;
    const int64_t columns = f->columns & -LANES;
    for (int64_t row = 0; row < f->rows; row++) {
        float *restrict c = (float *)(f->c + row * f->c_row_bytes);
        if (f->bias) {
            const float *restrict bias = (const float *)(f->bias + row * f->bias_row_bytes);
            for (int64_t j = 0; j < columns; j++)
                c[j] = activation_value(activation, leak,
                                        scalar_multiply_add(alpha, c[j], beta * bias[j]));
        } else {
            const float *restrict saved = (const float *)(f->saved + row * f->saved_row_bytes);
            for (int64_t j = 0; j < columns; j++)
                c[j] = alpha * c[j] * activation_slope(activation, leak, saved[j]);
        }
    }
}

/* A layer's usual epilogues, in place and in one go, with the same bits as through the buffer. */
static bool finish_in_place(const Finishing *f)
{
    const GemmForm *form = f->form;
    const bool usual = f->bias
                           ? form->bias == BIAS_ALONG_ROWS && form->epilogue == EPILOGUE_ACTIVATE
                           : form->epilogue == EPILOGUE_DIFFERENTIATE;
    if (!usual || f->sums != f->c || f->columns % LANES)
        return false;
    switch (form->activation) {
    case ACTIVATION_NONE: finish_rows_with(ACTIVATION_NONE, f); return true;
    case ACTIVATION_RELU: finish_rows_with(ACTIVATION_RELU, f); return true;
    case ACTIVATION_TANH: finish_rows_with(ACTIVATION_TANH, f); return true;
    case ACTIVATION_LEAKY_RELU: finish_rows_with(ACTIVATION_LEAKY_RELU, f); return true;
    default: return false;
    }
}

static void finish(const Finishing *f)
{
    if (finish_in_place(f))
        return;
    for (int64_t column = 0; column < f->columns; column += PIECE_FLOATS) {
        const int64_t columns = (int64_t)min_u64(PIECE_FLOATS, f->columns - column);
        const int64_t width = (int64_t)round_up(columns, LANES), rows = PIECE_FLOATS / width;
        for (int64_t row = 0; row < f->rows; row += rows)
            finish_piece(
                f, (Piece){row, column, (int64_t)min_u64(rows, f->rows - row), columns, width});
    }
}

#endif

/* Every result has the bits that common/activation.h and common/narrow.h give without fused
 * multiply-adds, except that a NaN is the engine's own. Where this differs from them, it is to save
 * instructions. No other NaN than the engine's comes out of its sums or its arithmetic, and some of
 * the savings rely on that. */
#include "backend/engine/products.h"

#define SIGN_BIT 0x80000000U
#define EXPONENT_BITS 0x7f800000U

EpilogueForm epilogue_form(const GemmForm *form, const Gemm *gemm)
{
    if (gemm->pauses)
        return (EpilogueForm){0};
    const BiasLayout bias = gemm->beta == 0 ? BIAS_NONE : form->bias;
    const bool no_slope =
        form->epilogue == EPILOGUE_DIFFERENTIATE && form->activation == ACTIVATION_NONE;
    return (EpilogueForm){
        .bias = (uint8_t)bias,
        .activation = (uint8_t)form->activation,
        .epilogue = (uint8_t)(no_slope ? EPILOGUE_ACTIVATE : form->epilogue),
        .output = (uint8_t)form->output,
        .scales_sums = gemm->alpha != 1,
        .scales_bias = bias != BIAS_NONE && gemm->beta != 1,
        .bias_repeats = bias == BIAS_ALONG_ROWS && gemm->bias.row_stride == 0,
    };
}

static Value number(Builder *b, float value)
{
    return ir_constant(b, TYPE_F32, value);
}

static Value word(Builder *b, uint32_t bits)
{
    return ir_bits(b, TYPE_I32, bits);
}

static Value bits_of(Builder *b, Value x)
{
    return ir_bitcast(b, TYPE_I32, x);
}

static Value float_of(Builder *b, Value bits)
{
    return ir_bitcast(b, TYPE_F32, bits);
}

static Value magnitude_of(Builder *b, Value x)
{
    return ir_and(b, x, word(b, ~SIGN_BIT));
}

static Value is_negative(Builder *b, Value x)
{
    return ir_less(b, x, number(b, 0));
}

static Value polynomial(Builder *b, Value x, const float *terms, size_t count)
{
    Value sum = number(b, terms[0]);
    for (size_t i = 1; i < count; i++)
        sum = ir_multiply_add(b, x, sum, number(b, terms[i]));
    return sum;
}

#define POLYNOMIAL(b, x, ...)                                                                      \
    polynomial(b, x, (const float[]){__VA_ARGS__}, COUNT_OF(((const float[]){__VA_ARGS__})))

static Value write_exp(Builder *b, Value x)
{
    const Value rounder = number(b, ACTIVATION_ROUNDER);
    const Value shifted = ir_multiply_add(b, x, number(b, ACTIVATION_LOG2_E), rounder);
    const Value n = ir_subtract(b, shifted, rounder);
    const Value r = ir_multiply_add(b, n, number(b, ACTIVATION_LN2_LOW),
                                    ir_multiply_add(b, n, number(b, ACTIVATION_LN2_HIGH), x));
    /* What is kept is normal, so n may be added to its exponent. A NaN's low bits are 0. */
    const Value value = ir_add(b, bits_of(b, POLYNOMIAL(b, r, ACTIVATION_EXP_FIT)),
                               ir_shift_left(b, bits_of(b, shifted), word(b, 23)));
    return ir_select(b, ir_less(b, x, number(b, ACTIVATION_EXP_LEAST)), number(b, 0),
                     float_of(b, value));
}

static Value write_tanh(Builder *b, Value x)
{
    const Value s = ir_multiply(b, x, x);
    const Value ratio = ir_divide(b, ir_multiply(b, x, POLYNOMIAL(b, s, ACTIVATION_TANH_NUMERATOR)),
                                  POLYNOMIAL(b, s, ACTIVATION_TANH_DENOMINATOR));
    const Value one = ir_or(b, ir_and(b, x, word(b, SIGN_BIT)), number(b, 1));
    return ir_select(b, ir_less(b, number(b, ACTIVATION_TANH_MOST_SQUARE), s), one, ratio);
}

static Value write_sigmoid(Builder *b, Value x)
{
    const Value e = write_exp(b, ir_or(b, x, word(b, SIGN_BIT))), one = number(b, 1);
    return ir_divide(b, ir_select(b, is_negative(b, x), e, one), ir_add(b, one, e));
}

static Value write_bell(Builder *b, Value x)
{
    return write_exp(b, ir_multiply(b, ir_multiply(b, number(b, -0.5F), x), x));
}

static Value write_normal_share(Builder *b, Value x)
{
    const Value one = number(b, 1);
    const Value t = ir_divide(
        b, one, ir_multiply_add(b, magnitude_of(b, x), number(b, ACTIVATION_TAIL_SCALE), one));
    const Value tail =
        ir_multiply(b, write_bell(b, x), ir_multiply(b, t, POLYNOMIAL(b, t, ACTIVATION_TAIL_FIT)));
    return ir_select(b, is_negative(b, x), tail, ir_subtract(b, one, tail));
}

static Value write_leaky_slope(Builder *b, Value x)
{
    return ir_select(b, ir_less(b, number(b, 0), x), number(b, 1),
                     ir_parameter(b, TYPE_F32, EPILOGUE_NEGATIVE_SLOPE));
}

static Value write_activation(Builder *b, Activation activation, Value z)
{
    switch (activation) {
    case ACTIVATION_RELU: return ir_max(b, number(b, 0), z);
    case ACTIVATION_TANH: return write_tanh(b, z);
    case ACTIVATION_SIGMOID: return write_sigmoid(b, z);
    case ACTIVATION_GELU: return ir_multiply(b, z, write_normal_share(b, z));
    case ACTIVATION_LEAKY_RELU: return ir_multiply(b, z, write_leaky_slope(b, z));
    default: return z;
    }
}

static Value write_slope(Builder *b, Activation activation, Value saved)
{
    const Value one = number(b, 1);
    switch (activation) {
    case ACTIVATION_RELU: return ir_and(b, one, ir_less(b, number(b, 0), saved));
    case ACTIVATION_TANH: return ir_subtract(b, one, ir_multiply(b, saved, saved));
    case ACTIVATION_SIGMOID: return ir_multiply(b, saved, ir_subtract(b, one, saved));
    case ACTIVATION_GELU:
        return ir_multiply_add(b, ir_multiply(b, saved, number(b, ACTIVATION_BELL_HEIGHT)),
                               write_bell(b, saved), write_normal_share(b, saved));
    case ACTIVATION_LEAKY_RELU: return write_leaky_slope(b, saved);
    default: return one;
    }
}

static Value narrow_bf16(Builder *b, Value x)
{
    const Value bits = bits_of(b, x), half = word(b, 16);
    const Value odd = ir_and(b, ir_shift_right(b, bits, half), word(b, 1));
    return ir_shift_right(b, ir_add(b, ir_add(b, bits, word(b, 0x7fff)), odd), half);
}

/* Adding 2^13 times the number's power of two rounds it to fp16, and leaves the significand in the
 * sum's low bits. The exponent is then moved down and added to that. Twice the power more makes up
 * the difference between the formats' biases, in the 15 bits that are kept. */
static Value narrow_fp16(Builder *b, Value x)
{
    const Value magnitude = magnitude_of(b, x);
    const Value bounded = ir_min(b, number(b, 0x1p16F), magnitude);
    const Value power = ir_max(b, ir_and(b, bounded, word(b, EXPONENT_BITS)), number(b, 0x1p-14F));
    const Value sum = bits_of(b, ir_multiply_add(b, power, number(b, 0x1p13F + 2), bounded));
    const Value joined = ir_add(b, sum, ir_shift_right(b, sum, word(b, 13)));
    const Value sign = ir_shift_right(b, bits_of(b, ir_xor(b, x, magnitude)), word(b, 16));
    return ir_or(b, ir_and(b, joined, word(b, 0x7fff)), sign);
}

/* The largest exponent is first made float32's largest, so that infinity and NaN stay so. A
 * subnormal f comes out as 2^-15 + f / 2, which is the only case that `doubled` is less in. */
static Value widen_from_fp16(Builder *b, Value bits)
{
    const Value moved = ir_shift_left(b, ir_and(b, bits, word(b, 0x7fff)), word(b, 13));
    const Value raised = float_of(b, ir_add(b, moved, word(b, (255U - 31U) << 23)));
    const Value normal = ir_multiply(b, raised, number(b, 0x1p-112F));
    const Value doubled = ir_multiply_add(b, normal, number(b, 2), number(b, -0x1p-14F));
    const Value sign = ir_shift_left(b, ir_and(b, bits, word(b, 0x8000)), word(b, 16));
    return ir_or(b, ir_min(b, doubled, normal), sign);
}

static void store(Builder *b, uint32_t operand, Precision precision, Value x)
{
    if (precision != PRECISION_FP32)
        x = precision == PRECISION_FP16 ? narrow_fp16(b, x) : narrow_bf16(b, x);
    ir_store(b, operand, x, NO_VALUE);
}

static Value load(Builder *b, uint32_t operand, Precision precision)
{
    const Value bits = ir_load(b, operand, 0);
    switch (precision) {
    case PRECISION_FP16: return widen_from_fp16(b, bits);
    case PRECISION_BF16: return float_of(b, ir_shift_left(b, bits, word(b, 16)));
    default: return bits;
    }
}

static OperandType matrix_type(Role role, Precision precision)
{
    return (OperandType){.role = (uint8_t)role,
                         .type = precision == PRECISION_FP32 ? TYPE_F32 : TYPE_I32,
                         .part_size = (uint8_t)precision_size(precision),
                         .parts = 1,
                         .row_index = NO_OPERAND};
}

static void add_operands(Builder *b, EpilogueForm form)
{
    const bool saves = form.epilogue == EPILOGUE_ACTIVATE_AND_SAVE;
    OperandType types[EPILOGUE_OPERANDS] = {
        [EPILOGUE_SUMS] = matrix_type(ROLE_SUMS, PRECISION_FP32),
        [EPILOGUE_C] = matrix_type(ROLE_OUTPUT, form.output),
        [EPILOGUE_BIAS] =
            matrix_type(form.bias == BIAS_ACROSS_ROW ? ROLE_BROADCAST : ROLE_INPUT, PRECISION_FP32),
        [EPILOGUE_SAVED] = matrix_type(saves ? ROLE_OUTPUT : ROLE_INPUT, form.output),
    };
    if (form.bias_repeats)
        types[EPILOGUE_BIAS].scope = SCOPE_COLUMN;
    for (int i = 0; i < EPILOGUE_OPERANDS; i++)
        ir_operand(b, types[i]);
}

/* A factor of 1 would change only the bits of a NaN, which the sums and an addition have settled.
 */
static Value load_scaled(Builder *b, uint32_t operand, bool scales, uint32_t factor)
{
    const Value value = ir_load(b, operand, 0);
    return scales ? ir_multiply(b, ir_parameter(b, TYPE_F32, factor), value) : value;
}

void epilogue_write(Builder *b, EpilogueForm form)
{
    add_operands(b, form);
    Value z = load_scaled(b, EPILOGUE_SUMS, form.scales_sums, EPILOGUE_ALPHA);
    if (form.bias != BIAS_NONE)
        z = ir_add(b, z, load_scaled(b, EPILOGUE_BIAS, form.scales_bias, EPILOGUE_BETA));
    if (form.epilogue == EPILOGUE_ACTIVATE_AND_SAVE)
        store(b, EPILOGUE_SAVED, form.output, z);
    if (form.epilogue == EPILOGUE_DIFFERENTIATE)
        z = ir_multiply(b, z,
                        write_slope(b, form.activation, load(b, EPILOGUE_SAVED, form.output)));
    else
        z = write_activation(b, form.activation, z);
    store(b, EPILOGUE_C, form.output, z);
}

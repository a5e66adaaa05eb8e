/* The few operations that each instruction set spells for itself. `suffix` is "s" for 32-bit lanes
 * and "d" for 64. In assembly the operands' types choose the registers, so one line serves every
 * width, and GCC and Clang alike. */
#ifndef OFFLOAD_DEVICE_CPU_INSTRUCTIONS_H
#define OFFLOAD_DEVICE_CPU_INSTRUCTIONS_H

/* The value of an expression that `statement` leaves in result_, which starts as `start`. */
#define RESULT_OF(start, ...)                                                                      \
    ({                                                                                             \
        __typeof__((start) + (start)) result_ = (start);                                           \
        __VA_ARGS__;                                                                               \
        result_;                                                                                   \
    })

#if defined __AVX2__

/* Given the choice, Clang always takes memory. */
#ifdef __clang__
#define REGISTER_OR_MEMORY "v"
#else
#define REGISTER_OR_MEMORY "vm"
#endif

#define SQRT(suffix, a) RESULT_OF(a, __asm__("vsqrtp" suffix " %1, %0" : "=v"(result_) : "v"(a)))
#if defined __clang__
#define MULTIPLY_ADD(suffix, a, b, c)                                                              \
    RESULT_OF(a, __asm__("vfmadd213p" suffix " %2, %1, %0"                                         \
                         : "+v"(result_)                                                           \
                         : "v"(b), REGISTER_OR_MEMORY(c)))
#else /* the built-in, unlike assembly, is free to overwrite any of the three, and to negate one   \
       */
#ifdef __AVX512F__
#define FUSED_512_f32(a, b, c) __builtin_ia32_vfmaddps512_mask(a, b, c, -1, CURRENT_ROUNDING)
#define FUSED_512_f64(a, b, c) __builtin_ia32_vfmaddpd512_mask(a, b, c, -1, CURRENT_ROUNDING)
#define CURRENT_ROUNDING 4
#define MULTIPLY_ADD(suffix, a, b, c)                                                              \
    FUSED(sizeof(a[0]) == 4 && sizeof(a) == 64, FUSED_512_f32, f32, 64, a, b, c,                   \
          FUSED(sizeof(a) == 64, FUSED_512_f64, f64, 64, a, b, c, FUSED_TO_256(a, b, c)))
#else
#define MULTIPLY_ADD(suffix, a, b, c) FUSED_TO_256(a, b, c)
#endif
#define FUSED_TO_256(a, b, c)                                                                      \
    FUSED(sizeof(a[0]) == 4 && sizeof(a) == 32, __builtin_ia32_vfmaddps256, f32, 32, a, b, c,      \
          FUSED(sizeof(a[0]) == 4, __builtin_ia32_vfmaddps, f32, 16, a, b, c,                      \
                FUSED(1, __builtin_ia32_vfmaddpd256, f64, 32, a, b, c, 0)))
#define AS(type, bytes, a) (*(type __attribute__((vector_size(bytes))) *)&(a))
#define FUSED(condition, builtin, type, bytes, a, b, c, otherwise)                                 \
    __builtin_choose_expr(                                                                         \
        condition, builtin(AS(type, bytes, a), AS(type, bytes, b), AS(type, bytes, c)), otherwise)
#endif
#define PICK(instruction, a, b, otherwise)                                                         \
    RESULT_OF(a, __asm__(instruction " %2, %1, %0" : "=v"(result_) : "v"(a), REGISTER_OR_MEMORY(b)))

#elif defined __aarch64__

#define NEON(instruction, operands, a, ...)                                                        \
    if (sizeof(a[0]) == 8)                                                                         \
        __asm__(instruction operands(".2d") __VA_ARGS__);                                          \
    else if (sizeof(a) == 8)                                                                       \
        __asm__(instruction operands(".2s") __VA_ARGS__);                                          \
    else                                                                                           \
        __asm__(instruction operands(".4s") __VA_ARGS__)
#define TWO_REGISTERS(lanes) " %0" lanes ", %1" lanes
#define THREE_REGISTERS(lanes) TWO_REGISTERS(lanes) ", %2" lanes

#define SQRT(suffix, a) RESULT_OF(a, NEON("fsqrt", TWO_REGISTERS, a, : "=w"(result_) : "w"(a)))
#define MULTIPLY_ADD(suffix, a, b, c)                                                              \
    RESULT_OF(c, NEON("fmla", THREE_REGISTERS, a, : "+w"(result_) : "w"(a), "w"(b)))
#define PICK(instruction, a, b, otherwise) (otherwise)

#else

#define SQRT(suffix, a)                                                                            \
    RESULT_OF(a, for (int i_ = 0; i_ < LANES; i_++) result_[i_] =                                  \
                     sizeof(a[0]) == 4 ? __builtin_sqrtf(a[i_]) : __builtin_sqrt(a[i_]))
#define MULTIPLY_ADD(suffix, a, b, c) ((a) * (b) + (c))
#define PICK(instruction, a, b, otherwise) (otherwise)

#endif

#if defined __AVX2__ && !defined __AVX512F__

#define BLEND(Vector, Mask, suffix, mask, a, b)                                                    \
    ({                                                                                             \
        Vector blended_;                                                                           \
        __asm__("vblendvp" suffix " %3, %2, %1, %0" : "=x"(blended_) : "x"(b), "x"(a), "x"(mask)); \
        blended_;                                                                                  \
    })
#define ANY(mask)                                                                                  \
    ({                                                                                             \
        int signs_;                                                                                \
        __asm__("vmovmskps %1, %0" : "=r"(signs_) : "x"(mask));                                    \
        signs_ != 0;                                                                               \
    })

#elif defined __AVX512F__

#define BLEND(Vector, Mask, suffix, mask, a, b) BLEND_BITS(Vector, Mask, mask, a, b)
#define ANY(mask)                                                                                  \
    ({                                                                                             \
        u16 signs_;                                                                                \
        __asm__("vpmovd2m %1, %0" : "=k"(signs_) : "v"(mask));                                     \
        signs_ != 0;                                                                               \
    })

#else

#define BLEND(Vector, Mask, suffix, mask, a, b) BLEND_BITS(Vector, Mask, mask, a, b)
#define ANY(mask)                                                                                  \
    ({                                                                                             \
        typedef u64 Words_ __attribute__((vector_size(sizeof(mask))));                             \
        const Words_ words_ = (Words_)(mask);                                                      \
        (words_[0] | words_[sizeof words_ / 8 - 1]) != 0;                                          \
    })

#endif

/* These touch only the first `bytes` of a vector's memory, which may be none of it or
 * more than all. Those with words serve where `bytes` is a multiple of 4. */
#define CLAMPED(bytes, vector)                                                                     \
    ((bytes) < 0 ? 0 : (bytes) > sizeof(vector) ? sizeof(vector) : (bytes))
#define READ_BYTES(Vector, at, bytes)                                                              \
    RESULT_OF((Vector){0}, __builtin_memcpy(&result_, at, CLAMPED(bytes, result_)))
#define WRITE_BYTES(Vector, at, bytes, value)                                                      \
    ({                                                                                             \
        const Vector written_ = (value);                                                           \
        __builtin_memcpy(at, &written_, CLAMPED(bytes, written_));                                 \
    })

#if defined __AVX512F__

#define WORD_MASK(bytes) ((u16)((bytes) <= 0 ? 0 : (bytes) >= 64 ? -1 : (1 << (bytes) / 4) - 1))
#define READ_WORDS(Vector, at, bytes)                                                              \
    RESULT_OF((Vector){0}, __asm__("vmovups %1, %0%{%2%}%{z%}"                                     \
                                   : "=v"(result_)                                                 \
                                   : "m"(*(const Vector *)(at)), "Yk"(WORD_MASK(bytes))))
#define WRITE_WORDS(Vector, at, bytes, value)                                                      \
    __asm__("vmovups %1, %0%{%2%}" : "+m"(*(Vector *)(at)) : "v"(value), "Yk"(WORD_MASK(bytes)))

#elif defined __AVX2__

/* Eight set words and then eight clear ones: a mask is a window on them. */
static const i32 word_masks[16] = {-1, -1, -1, -1, -1, -1, -1, -1};
#define WORD_MASK(Vector, bytes)                                                                   \
    READ_WHOLE(Vector, (const char *)word_masks + 32 - CLAMPED(bytes, Vector), 0)
#define READ_WORDS(Vector, at, bytes)                                                              \
    RESULT_OF((Vector){0}, __asm__("vmaskmovps %1, %2, %0"                                         \
                                   : "=x"(result_)                                                 \
                                   : "m"(*(const Vector *)(at)), "x"(WORD_MASK(Vector, bytes))))
/* In halving pieces, since masked stores take AMD's processors dozens of cycles. */
#define WRITE_WORDS(Vector, at, bytes, value)                                                      \
    ({                                                                                             \
        char *to_ = (at);                                                                          \
        Vector rest_ = (value);                                                                    \
        __asm__(                                                                                   \
            "test $32, %k3; jz 1f; vmovups %t2, (%1)\n"                                            \
            "1: test $16, %k3; jz 2f; vmovups %x2, (%1); vextractf128 $1, %t2, %x2; add $16, %1\n" \
            "2: test $8, %k3; jz 3f; vmovlps %x2, (%1); vmovhlps %x2, %x2, %x2; add $8, %1\n"      \
            "3: test $4, %k3; jz 4f; vmovss %x2, (%1)\n"                                           \
            "4:"                                                                                   \
            : "+m"(*(Vector *)to_), "+&r"(to_), "+x"(rest_)                                        \
            : "r"(CLAMPED(bytes, Vector))                                                          \
            : "cc");                                                                               \
    })

#else

#define READ_WORDS READ_BYTES
#define WRITE_WORDS WRITE_BYTES

#endif

#ifdef __AVX512F__
#define NARROW_TO_BYTES(value)                                                                     \
    ({                                                                                             \
        vu8 bytes_;                                                                                \
        __asm__("vpmovdb %1, %0" : "=m"(bytes_) : "v"(value));                                     \
        bytes_;                                                                                    \
    })
#else
#define NARROW_TO_BYTES(value) CONVERT(vu8, CONVERT(vu16, value))
#endif

#ifdef __AVX2__
#define WIDEN(instruction, narrow)                                                                 \
    RESULT_OF((vi32){0}, __asm__(instruction " %1, %0" : "=v"(result_) : "m"(narrow)))
#else
#define WIDEN(instruction, narrow) CONVERT(vi32, narrow)
#endif

#endif

#include "core/float_mode.h"

#include <stdint.h>

#if defined __FAST_MATH__ || __FINITE_MATH_ONLY__ || defined __ASSOCIATIVE_MATH__
#error "results would be wrong: the compiler relaxes floating point, in spite of -fno-fast-math"
#endif

/* Reading the registers takes nanoseconds, and fegetenv would slow the smallest calls. */
static bool is_known_default(void)
{
#if defined __x86_64__
    enum { SSE_FLAGS = 0x3f, SSE_DEFAULT = 0x1f80, X87_DEFAULT = 0x37f };
    uint16_t x87; /* by which strtod and printf round */
    __asm__ volatile("fnstcw %0" : "=m"(x87));
    return (__builtin_ia32_stmxcsr() & ~(unsigned)SSE_FLAGS) == SSE_DEFAULT && x87 == X87_DEFAULT;
#elif defined __aarch64__
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    return control == 0;
#else
    return false;
#endif
}

FloatMode float_mode_enter(void)
{
    FloatMode before = {.replaced = !is_known_default()};
    if (before.replaced) {
        fegetenv(&before.environment);
        fesetenv(FE_DFL_ENV);
    }
    return before;
}

void float_mode_leave(const FloatMode *before)
{
    if (before->replaced)
        fesetenv(&before->environment);
    else if (!is_known_default())
        fesetenv(FE_DFL_ENV);
}

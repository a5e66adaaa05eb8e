/* A preloaded library that makes the program take its locale from the environment, as a caller of
 * the API may. It insists on a decimal comma. */
#include <locale.h>
#include <stdlib.h>

__attribute__((constructor)) static void set_locale(void)
{
    if (!setlocale(LC_ALL, "") || *localeconv()->decimal_point != ',')
        abort();
    unsetenv("LD_PRELOAD");
}

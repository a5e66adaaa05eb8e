/* Gives libFuzzer the target that FUZZ_TARGET names. Its limits count processor time, which
 * libFuzzer's own do not, so a busy or suspended machine causes no findings. */
#include "fuzz.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>

enum { SECONDS_FOR_AN_INPUT = 10 };

int test_one_input(const uint8_t *data, size_t size) __asm__("LLVMFuzzerTestOneInput");

static void input_took_too_long(int number)
{
    (void)number;
    abort();
}

/* At the end of `ulimit -S -t`, libFuzzer is asked to print its figures and stop. */
static void run_took_its_time(int number)
{
    (void)number;
    raise(SIGUSR1);
}

__attribute__((constructor)) static void catch_limits(void)
{
    signal(SIGPROF, input_took_too_long);
    signal(SIGXCPU, run_took_its_time);
}

int test_one_input(const uint8_t *data, size_t size)
{
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = SECONDS_FOR_AN_INPUT}, NULL);
    fuzz_run(FUZZ_TARGET, (Bytes){(const char *)data, size});
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    return 0;
}

/* The OpenCL layer and the choice of device, on PoCL. Platforms are found once per process, so each
 * scenario runs in a child with an environment and a cache of its own. */
#include "backend/gpu/gpu.h"
#include "backend/opencl/device.h"
#include "backend/opencl/drivers.h"
#include "core/cache.h"
#include "suite.h"

#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)

static char folder[] = "/tmp/offload-test-XXXXXX";
static char cache[PATH_MAX];

/* In a child. */
static void expect(bool holds, const char *condition, int line)
{
    if (holds)
        return;
    fprintf(stderr, "\nline %d: %s (last error: %s)\n", line, condition, error_last()->message);
    _exit(EXIT_FAILURE);
}

static pid_t start(void (*scenario)(void))
{
    fflush(NULL);
    const pid_t child = fork();
    if (child == 0) {
        scenario();
        exit(EXIT_SUCCESS);
    }
    return child;
}

static bool succeeds(pid_t child)
{
    int status = 1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static void use_cache(const char *name)
{
    snprintf(cache, sizeof cache, "%s/%s", folder, name);
    setenv("OFFLOAD_CACHE_DIR", cache, 1);
}

/* How many paths in the cache match; `first` gets the first of them, if it is not NULL. */
static size_t find_in_cache(const char *pattern, char first[PATH_MAX])
{
    Text full = {0};
    text_printf(&full, "%s/%s", cache, pattern);
    glob_t found = {0};
    const size_t count = glob(text_string(&full), 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    if (count && first)
        snprintf(first, PATH_MAX, "%s", found.gl_pathv[0]);
    globfree(&found);
    text_free(&full);
    return count;
}

/* A kernel that counts to its second argument. */
typedef struct {
    Device *device;
    Buffer *buffer;
    cl_program program;
    cl_kernel kernel;
} Counter;

static Counter start_counting(uint64_t until, double timeout_seconds)
{
    Counter counter;
    const DeviceOptions options = {.timeout_seconds = timeout_seconds};
    EXPECT(gpu_backend.open("emu", &options, &counter.device) == STATUS_OK);
    Text source = {0};
    text_append(&source, "kernel void count(global volatile ulong *n, ulong until)"
                         "{ for (*n = 0; *n < until;) ++*n; }");
    EXPECT(opencl_build((OpenclDevice *)counter.device, &source, "", &counter.program) ==
           STATUS_OK);
    text_free(&source);
    EXPECT(opencl_create_kernel(counter.program, "count", &counter.kernel) == STATUS_OK);
    EXPECT(opencl_allocate(counter.device, 0, BUFFER_DEVICE, 8, &counter.buffer) == STATUS_OK);
    EXPECT(opencl_set_buffer(counter.kernel, 0, counter.buffer) == STATUS_OK);
    EXPECT(opencl_set_argument(counter.kernel, 1, sizeof until, &until) == STATUS_OK);
    EXPECT(opencl_run(counter.device, 0, counter.kernel, 1, 1) == STATUS_OK);
    return counter;
}

static void stop_counting(const Counter *counter)
{
    clReleaseKernel(counter->kernel);
    clReleaseProgram(counter->program);
    opencl_free(counter->device, counter->buffer);
    gpu_backend.close(counter->device);
}

static void count_to_seven(void)
{
    const Counter counter = start_counting(7, 0);
    uint64_t count = 0;
    EXPECT(opencl_read(counter.device, 0, counter.buffer, 0, &count, sizeof count) == STATUS_OK);
    EXPECT(opencl_wait(counter.device, 0, NULL) == STATUS_OK && count == 7);
    stop_counting(&counter);
}

static void read_on_another_queue(void)
{
    enum { LONG_ENOUGH_TO_OVERTAKE = 20000000 };
    const Counter counter = start_counting(LONG_ENOUGH_TO_OVERTAKE, 0);
    uint64_t count = 0;
    EXPECT(opencl_follow(counter.device, 1, 0) == STATUS_OK);
    EXPECT(opencl_follow(counter.device, 2, 1) == STATUS_OK);
    EXPECT(opencl_read(counter.device, 2, counter.buffer, 0, &count, sizeof count) == STATUS_OK);
    EXPECT(opencl_wait(counter.device, 2, NULL) == STATUS_OK && count == LONG_ENOUGH_TO_OVERTAKE);
    stop_counting(&counter);
}

static void a_queue_follows_others(void)
{
    use_cache("binaries");
    CU_ASSERT(succeeds(start(read_on_another_queue)));
}

/* The kernels with no event of their own do nearly all the work. */
static void count_in_a_burst(void)
{
    enum { KERNELS = 150, IDLE = 20 };
    const Counter counter = start_counting(1, 0);
    Device *device = counter.device;
    EXPECT(opencl_wait(device, 0, NULL) == STATUS_OK);
    uint64_t until = 0, count = 0;
    const double began = clock_seconds();
    opencl_begin_burst(device, 0);
    for (int i = 0; i < KERNELS; i++) {
        if (i == KERNELS - 1)
            opencl_wind_up_burst(device, 0);
        until = i < IDLE ? 1 : 1000000 + (uint64_t)i;
        EXPECT(opencl_set_argument(counter.kernel, 1, sizeof until, &until) == STATUS_OK);
        EXPECT(opencl_run(device, 0, counter.kernel, 1, 1) == STATUS_OK);
    }
    EXPECT(opencl_end_burst(device, 0, STATUS_OK) == STATUS_OK);
    DeviceTimes times = {0};
    EXPECT(opencl_wait(device, 0, &times) == STATUS_OK && times.launches == KERNELS);
    const double seconds = clock_seconds() - began;
    /* No processor counts through memory at 20 GHz. */
    EXPECT(times.kernel_seconds > (KERNELS - IDLE) * 1e6 / 20e9);
    EXPECT(times.kernel_seconds < 1.01 * seconds);
    EXPECT(opencl_read(device, 1, counter.buffer, 0, &count, sizeof count) == STATUS_OK);
    EXPECT(opencl_wait(device, 1, NULL) == STATUS_OK && count == until);
    stop_counting(&counter);
}

static void a_burst_is_counted_timed_and_awaited_in_full(void)
{
    use_cache("binaries");
    CU_ASSERT(succeeds(start(count_in_a_burst)));
}

static bool is_refused(const Backend *backend, const char *selector, bool no_emulation,
                       const char *words)
{
    Device *device;
    return backend->open(selector, &(DeviceOptions){.no_emulation = no_emulation}, &device) ==
               STATUS_INVALID &&
           strstr(error_last()->message, words);
}

static void try_selectors(void)
{
    EXPECT(is_refused(&gpu_backend, "fast", false, "gpu:emu"));
    EXPECT(is_refused(&gpu_backend, "", false, "unknown"));
    EXPECT(is_refused(&gpu_backend, "-1", false, "unknown"));
    EXPECT(is_refused(&gpu_backend, "99", false, "gpu:emu (PoCL"));
    EXPECT(is_refused(&gpu_backend, "emu", true, "--no-emulation"));
    EXPECT(is_refused(&opencl_backend, NULL, false, "opencl:0"));
    EXPECT(is_refused(&opencl_backend, "99999999999999999999", false, "opencl:0 ("));

    Device *device;
    EXPECT(gpu_backend.open(NULL, &(DeviceOptions){0}, &device) == STATUS_OK);
    EXPECT(strcmp(device->info.id, device->info.emulated ? "gpu:emu" : "gpu:0") == 0);
    if (device->info.emulated) {
        EXPECT(strstr(device->notice, "no GPU"));
        EXPECT(is_refused(&gpu_backend, NULL, true, "--no-emulation"));
        EXPECT(is_refused(&gpu_backend, "0", false, "no device gpu:0"));
    }
    gpu_backend.close(device);
    setenv("OFFLOAD_GPU_TUNING", "fast", 1);
    EXPECT(is_refused(&gpu_backend, "emu", false, "OFFLOAD_GPU_TUNING"));
}

static void selectors_mean_what_they_say(void)
{
    use_cache("selectors");
    CU_ASSERT(succeeds(start(try_selectors)));
}

static void look_without_platforms(void)
{
    setenv("OCL_ICD_VENDORS", folder, 1);
    unsetenv("OCL_ICD_FILENAMES");
    EXPECT(is_refused(&gpu_backend, NULL, false, "pocl-opencl-icd"));
    EXPECT(is_refused(&opencl_backend, "0", false, "pocl-opencl-icd"));
    DeviceList devices = {0};
    EXPECT(gpu_backend.list(&devices) == STATUS_OK && devices.count > 0);
    for (size_t i = 0; i < devices.count; i++)
        EXPECT(!devices.items[i].available && strstr(devices.items[i].reason, "install"));
    free(devices.items);
}

static void no_platform_says_what_to_install(void)
{
    use_cache("platforms");
    CU_ASSERT(succeeds(start(look_without_platforms)));
}

static void on_interrupt(int number)
{
    (void)number;
}

static void compare_handlers(void)
{
    signal(SIGINT, on_interrupt);
    struct sigaction before[SIGSYS + 1] = {0}, after = {0};
    for (int number = 1; number <= SIGSYS; number++)
        sigaction(number, NULL, &before[number]);
    count_to_seven();
    for (int number = 1; number <= SIGSYS; number++)
        EXPECT(sigaction(number, NULL, &after) == 0 &&
               after.sa_handler == before[number].sa_handler);
    sigset_t blocked;
    EXPECT(sigprocmask(SIG_BLOCK, NULL, &blocked) == 0 && !sigismember(&blocked, SIGINT));
}

static void signal_handlers_stay_the_programs(void)
{
    use_cache("signals");
    CU_ASSERT(succeeds(start(compare_handlers)));
}

static ino_t inode_of(const char *path)
{
    struct stat facts;
    return stat(path, &facts) == 0 ? facts.st_ino : 0;
}

static void binaries_are_reused_and_bad_ones_rebuilt(void)
{
    use_cache("binaries");
    char path[PATH_MAX];
    CU_ASSERT(succeeds(start(count_to_seven)));
    CU_ASSERT_FATAL(find_in_cache("opencl-*/*", path) == 1);
    const ino_t first = inode_of(path);
    CU_ASSERT(succeeds(start(count_to_seven)));
    CU_ASSERT(inode_of(path) == first);

    CacheKey key;
    snprintf(key.hex, sizeof key.hex, "%s", strrchr(path, '/') + 1);
    static const char junk[256] = "intact, but not a binary";
    for (int truncated = 0; truncated <= 1; truncated++) {
        CU_ASSERT(truncated ? truncate(path, 1000) == 0
                            : cache_store("opencl", key, junk, sizeof junk) == STATUS_OK);
        CU_ASSERT(succeeds(start(count_to_seven)));
        Text rebuilt = {0};
        CU_ASSERT(cache_load("opencl", key, &rebuilt) && rebuilt.length > 1000);
        text_free(&rebuilt);
    }
}

static void count_without_a_cache(void)
{
    setenv("POCL_CACHE_DIR", "/dev/null/pocl", 1);
    setenv("OFFLOAD_CACHE_DIR", "/dev/null/offload", 1);
    setenv("TMPDIR", folder, 1);
    count_to_seven();
    const char *setting = getenv("POCL_CACHE_DIR");
    EXPECT(setting && strcmp(setting, "/dev/null/pocl") == 0);
}

static void an_unwritable_cache_only_costs_time(void)
{
    CU_ASSERT(succeeds(start(count_without_a_cache)));
}

static void die_after_starting(void)
{
    opencl_discover();
    _exit(EXIT_SUCCESS);
}

static void processes_share_a_cold_cache_and_leave_no_litter(void)
{
    use_cache("shared");
    char abandoned[PATH_MAX];
    CU_ASSERT(succeeds(start(die_after_starting)));
    CU_ASSERT_FATAL(find_in_cache("pocl-*/*", abandoned) == 1);
    CU_ASSERT(utimes(abandoned, (struct timeval[2]){{0}, {0}}) == 0);
    pid_t children[3];
    for (size_t i = 0; i < COUNT_OF(children); i++)
        children[i] = start(count_to_seven);
    for (size_t i = 0; i < COUNT_OF(children); i++)
        CU_ASSERT(succeeds(children[i]));
    CU_ASSERT(find_in_cache("pocl-*/*", NULL) == 0);
}

static double thread_seconds(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + 1e-9 * (double)used.tv_nsec;
}

static void count_for_ever(void)
{
    const Counter counter = start_counting(UINT64_MAX, 0.5);
    const double began = clock_seconds(), used = thread_seconds();
    EXPECT(opencl_wait(counter.device, 0, NULL) == STATUS_FAILED);
    EXPECT(strstr(error_last()->message, "--timeout"));
    EXPECT(clock_seconds() - began >= 0.5 && thread_seconds() - used < 0.1);
    EXPECT(opencl_run(counter.device, 1, counter.kernel, 1, 1) == STATUS_FAILED);
    alarm(20);
    stop_counting(&counter);
    _exit(EXIT_SUCCESS); /* a hung device's memory is not freed, which a leak check would report */
}

static void a_hung_kernel_meets_the_deadline_without_spinning(void)
{
    use_cache("binaries");
    CU_ASSERT(succeeds(start(count_for_ever)));
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *walk)
{
    (void)facts, (void)kind, (void)walk;
    return remove(path);
}

int main(void)
{
    if (!mkdtemp(folder))
        return EXIT_FAILURE;
    unsetenv("POCL_CACHE_DIR");
    const int status = RUN_TESTS(
        TEST(selectors_mean_what_they_say), TEST(no_platform_says_what_to_install),
        TEST(signal_handlers_stay_the_programs), TEST(binaries_are_reused_and_bad_ones_rebuilt),
        TEST(an_unwritable_cache_only_costs_time),
        TEST(processes_share_a_cold_cache_and_leave_no_litter), TEST(a_queue_follows_others),
        TEST(a_burst_is_counted_timed_and_awaited_in_full),
        TEST(a_hung_kernel_meets_the_deadline_without_spinning));
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return status;
}

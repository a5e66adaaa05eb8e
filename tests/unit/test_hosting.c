/* What the library promises the process that it lives in: threads, forks, signals and silence. */
#include "public.h"
#include "suite.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { COUNT = 1 << 20, STANDARD_SIGNALS = 32 };

static const offload_array form = {
    .name = "x", .dtype = OFFLOAD_FLOAT32, .rank = 1, .shape = {COUNT}};
static float ones[COUNT];

static offload_status run_sum(offload_formula *sum)
{
    float total = 0;
    const offload_status status =
        offload_formula_run(sum, (const void *[]){ones}, (void *[]){&total});
    return status != OFFLOAD_OK || total == COUNT ? status : OFFLOAD_DISAGREED;
}

/* A thread's body. Returns NULL if all is well. */
static void *open_and_sum(void *name)
{
    offload_device *device;
    offload_formula *sum = NULL;
    stack_t before, after;
    sigaltstack(NULL, &before);
    offload_status status = offload_device_open(name, NULL, &device);
    if (status == OFFLOAD_OK)
        status = offload_formula_compile(device, "sum(x)", &form, 1, NULL, 0, &sum);
    for (int i = 0; i < 3 && status == OFFLOAD_OK; i++)
        status = run_sum(sum);
    offload_formula_free(sum);
    offload_device_close(device);
    sigaltstack(NULL, &after);
    return status == OFFLOAD_OK && after.ss_sp == before.ss_sp ? NULL : name;
}

static bool holds_in_child(bool (*check)(void))
{
    const pid_t child = fork();
    if (child == 0) {
        alarm(120);
        _exit(!check());
    }
    int status = -1;
    return waitpid(child, &status, 0) == child && status == 0;
}

static bool all_devices_work_at_once(void)
{
    static const char *const names[] = {"cpu", "cpu", "gpu:emu", "gpu:emu", "fpga:emu", "fpga:emu"};
    enum { THREADS = sizeof names / sizeof *names };
    pthread_t threads[THREADS];
    bool well = true;
    for (int i = 0; i < THREADS; i++) {
        if (pthread_create(&threads[i], NULL, open_and_sum, (void *)names[i]) != 0)
            return false;
    }
    for (int i = 0; i < THREADS; i++) {
        void *failure;
        well &= pthread_join(threads[i], &failure) == 0 && !failure;
    }
    return well;
}

static bool all_devices_work_and_leave_no_mark(void)
{
    struct sigaction before[STANDARD_SIGNALS] = {0}, after = {0};
    for (int number = 1; number < STANDARD_SIGNALS; number++)
        sigaction(number, NULL, &before[number]);
    const int printed = open("printed", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    bool well = dup2(printed, STDOUT_FILENO) >= 0 && dup2(printed, STDERR_FILENO) >= 0 &&
                all_devices_work_at_once();
    for (int number = 1; number < STANDARD_SIGNALS; number++)
        well &=
            sigaction(number, NULL, &after) == 0 && after.sa_handler == before[number].sa_handler;
    struct stat facts;
    return well && fflush(NULL) == 0 && fstat(printed, &facts) == 0 && facts.st_size == 0;
}

/* It comes first, so it also shows that a child may start OpenCL if its parent has not. */
static void threads_share_the_process_quietly(void)
{
    CU_ASSERT_EQUAL(fflush(NULL), 0);
    CU_ASSERT(holds_in_child(all_devices_work_and_leave_no_mark));
}

enum { CPU, BUSY, GPU, FPGA, OPENED };
static offload_device *devices[OPENED];
static offload_formula *sums[OPENED];
static offload_data *kept[OPENED];
static offload_gemm *busy_product;
static offload_mlp *busy_network;
static sem_t inside, released;

static bool wait_inside(void *unused)
{
    (void)unused;
    sem_post(&inside);
    sem_wait(&released);
    return false;
}

static void *run_until_released(void *sum)
{
    run_sum(sum);
    return NULL;
}

/* Whether its weights were given back. AddressSanitizer's allocator reports no totals. */
static bool free_busy_network(void)
{
    const struct mallinfo2 before = mallinfo2();
    offload_mlp_free(busy_network);
    const struct mallinfo2 after = mallinfo2();
    const size_t held = before.uordblks + before.hblkhd;
    return !held || held >= after.uordblks + after.hblkhd + sizeof(float) * 512 * 512;
}

static void free_handles(void)
{
    offload_gemm_free(busy_product);
    for (int i = 0; i < OPENED; i++) {
        offload_device_close(devices[i]);
        offload_data_free(kept[i]);
        offload_formula_free(sums[i]);
    }
}

static bool blames_fork(offload_status status)
{
    return failed_with(status, OFFLOAD_FAILED, "fork");
}

static bool only_the_cpu_works(void)
{
    bool well = run_sum(sums[CPU]) == OFFLOAD_OK && !open_and_sum("cpu") && !open_and_sum("auto") &&
                offload_data_read(kept[CPU], ones) == OFFLOAD_OK;
    const offload_gemm_form product = offload_gemm_form_of(2, 2, 2);
    offload_gemm *gemm;
    offload_device *device;
    for (int i = BUSY; i < OPENED; i++)
        well &= blames_fork(run_sum(sums[i])) && blames_fork(offload_data_read(kept[i], ones)) &&
                blames_fork(offload_gemm_prepare(devices[i], &product, &gemm));
    well &= blames_fork(offload_device_open("gpu", NULL, &device)) &&
            blames_fork(offload_device_open("fpga:emu", NULL, &device));
    offload_device_list *list;
    well &= offload_device_list_create(&list) == OFFLOAD_OK;
    for (size_t i = 0; i < offload_device_list_count(list); i++)
        well &= offload_device_list_get(list, i)->available == (i == 0);
    well &= free_busy_network();
    free_handles();
    return well;
}

static void after_a_fork_only_the_cpu_works(void)
{
    static const char *const names[OPENED] = {"cpu", "cpu", "gpu:emu", "fpga:emu"};
    for (int i = 0; i < OPENED; i++) {
        devices[i] = open_device(names[i], "threads", "2");
        sums[i] = compile_for(devices[i], "sum(x)", &form);
        CU_ASSERT_EQUAL(offload_data_keep(devices[i], &form, ones, &kept[i]), OFFLOAD_OK);
        CU_ASSERT_EQUAL(run_sum(sums[i]), OFFLOAD_OK);
    }
    const offload_gemm_form product = offload_gemm_form_of(2, 2, 2);
    const offload_mlp_setting layers = {"layers", "[512, 512]"};
    CU_ASSERT_EQUAL(offload_gemm_prepare(devices[BUSY], &product, &busy_product), OFFLOAD_OK);
    CU_ASSERT_EQUAL(offload_mlp_create(devices[BUSY], &layers, 1, &busy_network), OFFLOAD_OK);
    pthread_t thread;
    sem_init(&inside, 0, 0);
    sem_init(&released, 0, 0);
    offload_device_set_poll(devices[BUSY], wait_inside, NULL);
    CU_ASSERT_EQUAL_FATAL(pthread_create(&thread, NULL, run_until_released, sums[BUSY]), 0);
    sem_wait(&inside);
    CU_ASSERT(holds_in_child(only_the_cpu_works));
    sem_post(&released);
    pthread_join(thread, NULL);
    CU_ASSERT(run_sum(sums[GPU]) == OFFLOAD_OK && run_sum(sums[FPGA]) == OFFLOAD_OK);
    CU_ASSERT(free_busy_network());
    free_handles();
}

static atomic_bool enough;

/* Opening the cpu loads and unloads a kernel, to try the compiler. */
static bool the_cpu_opens(void)
{
    offload_device *device;
    const offload_status status = offload_device_open("cpu", NULL, &device);
    offload_device_close(device);
    return status == OFFLOAD_OK;
}

static void *keep_loading_kernels(void *unused)
{
    while (!enough && the_cpu_opens())
        continue;
    return unused;
}

static void a_fork_may_come_while_a_kernel_is_loaded(void)
{
#ifdef __SANITIZE_ADDRESS__
    const int forks = 0; /* its allocator's locks do not survive a fork */
#else
    const int forks = 150;
#endif
    pthread_t thread;
    bool well = the_cpu_opens();
    CU_ASSERT_EQUAL_FATAL(pthread_create(&thread, NULL, keep_loading_kernels, NULL), 0);
    for (int i = 0; well && i < forks; i++) {
        usleep((useconds_t)i * 5);
        well = holds_in_child(the_cpu_opens);
    }
    enough = true;
    pthread_join(thread, NULL);
    CU_ASSERT(well);
}

int main(int argc, char **argv)
{
    for (int i = 0; i < COUNT; i++)
        ones[i] = 1;
    if (!enter_scratch_folder())
        return 1;
    /* ThreadSanitizer cannot follow a fork among threads. */
    const int status = argc > 1 && strcmp(argv[1], "--threads-only") == 0
                           ? RUN_TESTS(TEST(threads_share_the_process_quietly))
                           : RUN_TESTS(TEST(threads_share_the_process_quietly),
                                       TEST(a_fork_may_come_while_a_kernel_is_loaded),
                                       TEST(after_a_fork_only_the_cpu_works));
    leave_scratch_folder();
    return status;
}

/* One contender's matrix product, in a process of its own so that thread pools cannot clash.
 *
 *     gemm_worker CONTENDER LIBRARY_OR_DEVICE THREADS M N K FILE TYPE
 *
 * FILE holds A and B, of the TYPE that BLAS calls s, d, c or z. For each number on stdin it runs
 * the product that many times, writes C behind them, and prints the seconds that one run took. */
#define CL_TARGET_OPENCL_VERSION 120
#include "offload.h"

#include <CL/cl.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { ROW_MAJOR = 101, NO_TRANSPOSE = 111, PAGE = 4096 };
/* For threads that were stopped to wake, and spread over the cores. */
#define WAKING_SECONDS 0.01

static int64_t m, n, k;
static char type;
static void *a, *b, *c;
/* A real one, or a complex one with the zero after it. */
static const float single_one[2] = {1};
static const double double_one[2] = {1}, zero[2];
static void *function; /* the peer's */
static offload_gemm *gemm;
static cl_command_queue queue;
static cl_mem on_device[3];

static void require(bool condition, const char *failure)
{
    if (condition)
        return;
    fprintf(stderr, "gemm_worker: %s\n", failure);
    exit(1);
}

static size_t bytes_of(int64_t rows, int64_t columns)
{
    return (size_t)(rows * columns) * (type == 's' ? 4 : type == 'z' ? 16 : 8);
}

static const void *one(void)
{
    return type == 's' || type == 'c' ? (const void *)single_one : double_one;
}

static void run_offload(void)
{
    if (offload_gemm_run(gemm, a, b, NULL, c) != OFFLOAD_OK)
        require(false, offload_last_error()->message);
}

/* CBLAS takes real factors by value, and complex ones by address. */
#define CBLAS_GEMM(Int, Factor, alpha, beta)                                                       \
    ((void (*)(int, int, int, Int, Int, Int, Factor, const void *, Int, const void *, Int, Factor, \
               void *, Int))function)(ROW_MAJOR, NO_TRANSPOSE, NO_TRANSPOSE, (Int)m, (Int)n,       \
                                      (Int)k, alpha, a, (Int)k, b, (Int)n, beta, c, (Int)n)
#define RUN_CBLAS(Int)                                                                             \
    (type == 's'   ? CBLAS_GEMM(Int, float, 1, 0)                                                  \
     : type == 'd' ? CBLAS_GEMM(Int, double, 1, 0)                                                 \
                   : CBLAS_GEMM(Int, const void *, one(), zero))

static void run_mkl(void)
{
    RUN_CBLAS(int);
}

static void run_openblas(void)
{
    RUN_CBLAS(int64_t);
}

static void run_onednn(void)
{
    typedef int Sgemm(char, char, int64_t, int64_t, int64_t, float, const float *, int64_t,
                      const float *, int64_t, float, float *, int64_t);
    require(((Sgemm *)function)('N', 'N', m, n, k, 1, a, k, b, n, 0, c, n) == 0, "oneDNN failed");
}

static void run_blis(void)
{
    typedef void Gemm(int, int, int64_t, int64_t, int64_t, const void *, const void *, int64_t,
                      int64_t, const void *, int64_t, int64_t, const void *, void *, int64_t,
                      int64_t);
    ((Gemm *)function)(0, 0, m, n, k, one(), a, k, 1, b, n, 1, zero, c, n, 1);
}

/* Like offload with resident operands, it ends with C in host memory. */
static void run_clblast(void)
{
    typedef int Sgemm(int, int, int, size_t, size_t, size_t, float, cl_mem, size_t, size_t, cl_mem,
                      size_t, size_t, float, cl_mem, size_t, size_t, cl_command_queue *,
                      cl_event *);
    require(((Sgemm *)function)(ROW_MAJOR, NO_TRANSPOSE, NO_TRANSPOSE, (size_t)m, (size_t)n,
                                (size_t)k, 1, on_device[0], 0, (size_t)k, on_device[1], 0,
                                (size_t)n, 0, on_device[2], 0, (size_t)n, &queue, NULL) == 0 &&
                clEnqueueReadBuffer(queue, on_device[2], CL_TRUE, 0, bytes_of(m, n), c, 0, NULL,
                                    NULL) == CL_SUCCESS,
            "CLBlast failed");
}

static void open_pocl(void)
{
    cl_platform_id platforms[16];
    cl_uint count = 0;
    cl_device_id device = NULL;
    clGetPlatformIDs(16, platforms, &count);
    for (cl_uint i = 0; i < count && i < 16 && !device; i++) {
        char name[256] = "";
        clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL);
        if (strstr(name, "Portable Computing Language"))
            clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_CPU, 1, &device, NULL);
    }
    require(device, "PoCL is not installed");
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    on_device[0] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes_of(m, k), a, NULL);
    on_device[1] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes_of(k, n), b, NULL);
    on_device[2] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, bytes_of(m, n), c, NULL);
}

static void open_offload(const char *device_name, const char *threads)
{
    offload_options *options;
    offload_device *device;
    offload_gemm_form form = offload_gemm_form_of(m, n, k);
    if (type != 's')
        form.precision = type == 'd'   ? OFFLOAD_FP64
                         : type == 'c' ? OFFLOAD_COMPLEX_FP32
                                       : OFFLOAD_COMPLEX_FP64;
    if (offload_options_create(&options) || offload_options_set(options, "threads", threads) ||
        offload_options_set(options, "resident", "true") ||
        offload_device_open(device_name, options, &device) ||
        offload_gemm_prepare(device, &form, &gemm))
        require(false, offload_last_error()->message);
    offload_options_free(options);
}

typedef void Run(void);

static Run *open_peer(const char *name, const char *path)
{
    static const struct {
        const char *name, *symbol;
        Run *run;
    } peers[] = {{"mkl", "cblas_?gemm", run_mkl},
                 {"openblas", "scipy_cblas_?gemm64_", run_openblas},
                 {"onednn", "dnnl_?gemm", run_onednn},
                 {"blis", "bli_?gemm", run_blis},
                 {"clblast", "CLBlastSgemm", run_clblast}};
    size_t i = 0;
    while (strcmp(peers[i].name, name) != 0)
        require(++i < sizeof peers / sizeof *peers, "no such peer");
    void *library = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    char symbol[32];
    snprintf(symbol, sizeof symbol, "%s", peers[i].symbol);
    if (strchr(symbol, '?'))
        *strchr(symbol, '?') = type;
    function = library ? dlsym(library, symbol) : NULL;
    require(function, dlerror());
    if (peers[i].run == run_clblast)
        open_pocl();
    return peers[i].run;
}

static void *load(int fd, size_t bytes, size_t offset)
{
    void *matrix = aligned_alloc(PAGE, (bytes / PAGE + 1) * PAGE);
    require(matrix && pread(fd, matrix, bytes, (off_t)offset) == (ssize_t)bytes,
            "cannot read a matrix");
    return matrix;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

int main(int argc, char **argv)
{
    require(argc == 9, "expected eight arguments");
    type = argv[8][0];
    m = strtoll(argv[4], NULL, 10);
    n = strtoll(argv[5], NULL, 10);
    k = strtoll(argv[6], NULL, 10);
    const int fd = open(argv[7], O_RDWR);
    const size_t c_offset = bytes_of(m, k) + bytes_of(k, n);
    a = load(fd, bytes_of(m, k), 0);
    b = load(fd, bytes_of(k, n), bytes_of(m, k));
    c = load(fd, bytes_of(m, n), c_offset);
    Run *run = run_offload;
    if (strcmp(argv[1], "offload") == 0)
        open_offload(argv[2], argv[3]);
    else
        run = open_peer(argv[1], argv[2]);

    for (char line[32]; fgets(line, sizeof line, stdin);) {
        const long calls = strtol(line, NULL, 10);
        for (const double woken = now(); calls > 1 && now() < woken + WAKING_SECONDS;)
            run();
        memset(c, 0xff, bytes_of(m, n));
        const double start = now();
        for (long i = 0; i < calls; i++)
            run();
        const double seconds = now() - start;
        require(pwrite(fd, c, bytes_of(m, n), (off_t)c_offset) == (ssize_t)bytes_of(m, n),
                "cannot write the product");
        printf("%.9g\n", seconds / (double)calls);
        fflush(stdout);
    }
    return 0;
}

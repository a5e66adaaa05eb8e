#include "core/machine.h"

#include "core/process.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#if defined __x86_64__
#include <cpuid.h>
#elif defined __aarch64__
#include <sys/auxv.h>
#endif

enum { LINE_LENGTH = 1024 };

/* Finds the first line of a file that holds `key`, and leaves what follows the key in `rest`. */
static bool find_line(const char *path, const char *key, char rest[LINE_LENGTH])
{
    FILE *file = fopen(path, "re");
    const char *found = NULL;
    while (file && !found && fgets(rest, LINE_LENGTH, file))
        found = strstr(rest, key);
    if (file)
        fclose(file);
    if (found) {
        memmove(rest, found + strlen(key), strlen(found + strlen(key)) + 1);
        rest[strcspn(rest, "\n")] = '\0';
    }
    return found != NULL;
}

/* The numbers on a control file's first line; 0 for "max", -1 and what is missing. */
static void read_control(const char *folder, const char *name, uint64_t numbers[2])
{
    char path[2 * LINE_LENGTH + 32], line[LINE_LENGTH];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    char *next = line;
    const bool found = find_line(path, "", line);
    for (int i = 0; i < 2; i++) {
        const long long number = found ? strtoll(next, &next, 10) : 0;
        numbers[i] = number > 0 ? (uint64_t)number : 0;
    }
}

static uint64_t cores_in(const char *folder)
{
    uint64_t quota[2], period[2];
    read_control(folder, "cpu.max", quota);
    if (quota[0] && quota[1])
        return divide_up(quota[0], quota[1]);
    read_control(folder, "cpu.cfs_quota_us", quota);
    if (!quota[0])
        return 0;
    read_control(folder, "cpu.cfs_period_us", period);
    return period[0] ? divide_up(quota[0], period[0]) : 0;
}

static uint64_t memory_in(const char *folder)
{
    uint64_t limit[2];
    read_control(folder, "memory.max", limit);
    if (!limit[0])
        read_control(folder, "memory.limit_in_bytes", limit);
    return limit[0];
}

/* The tightest limit on the way from this process's cgroup, of version 1 or 2, up to the root. */
static uint64_t cgroup_limit(const char *v1_key, const char *v1_mount,
                             uint64_t (*limit_in)(const char *folder))
{
    char group[LINE_LENGTH], folder[2 * LINE_LENGTH];
    const bool version_1 = find_line("/proc/self/cgroup", v1_key, group);
    if (!version_1 && !find_line("/proc/self/cgroup", "0::", group))
        return UINT64_MAX;
    uint64_t tightest = UINT64_MAX;
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        *end = '\0';
        snprintf(folder, sizeof folder, "/sys/fs/cgroup%s%s", version_1 ? v1_mount : "", group);
        const uint64_t limit = limit_in(folder);
        tightest = limit ? min_u64(tightest, limit) : tightest;
    }
    return tightest;
}

int machine_cores(void)
{
    cpu_set_t allowed;
    const long cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                           ? CPU_COUNT(&allowed)
                           : sysconf(_SC_NPROCESSORS_ONLN);
    return (int)min_u64(cores > 0 ? (uint64_t)cores : 1,
                        cgroup_limit("cpu,cpuacct:", "/cpu,cpuacct", cores_in));
}

double machine_ghz(void)
{
    uint64_t khz[2];
    read_control("/sys/devices/system/cpu/cpu0/cpufreq", "cpuinfo_max_freq", khz);
    if (khz[0])
        return (double)khz[0] / 1e6;
    char line[LINE_LENGTH];
    const char *mhz = find_line("/proc/cpuinfo", "cpu MHz", line) ? strchr(line, ':') : NULL;
    return mhz ? (double)strtoull(mhz + 1, NULL, 10) / 1e3 : 0;
}

uint64_t machine_memory(void)
{
    const uint64_t installed = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    return min_u64(installed, cgroup_limit(":memory:", "/memory", memory_in));
}

uint64_t machine_peak_memory(void)
{
    /* getrusage would also count the peak of the process that started this one. */
    char line[LINE_LENGTH];
    if (find_line("/proc/self/status", "VmHWM:", line))
        return strtoull(line, NULL, 10) * KIB;
    struct rusage usage;
    return getrusage(RUSAGE_SELF, &usage) == 0 ? (uint64_t)usage.ru_maxrss * KIB : 0;
}

static Simd best_simd(void)
{
#if defined __x86_64__
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return SIMD_BASELINE;
    const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
    return avx512 ? SIMD_AVX512 : SIMD_AVX2;
#elif defined __aarch64__
    return SIMD_NEON;
#else
    return SIMD_BASELINE;
#endif
}

static bool is_capped_at(const char *name)
{
    const char *cap = environment_get("OFFLOAD_SIMD");
    return cap && strcmp(cap, name) == 0;
}

Simd machine_simd(void)
{
    const Simd best = best_simd();
    if (is_capped_at("baseline"))
        return SIMD_BASELINE;
    return is_capped_at("avx2") && best == SIMD_AVX512 ? SIMD_AVX2 : best;
}

bool machine_multiplies_bf16(void)
{
    if (is_capped_at("avx512") || is_capped_at("neon"))
        return false;
#if defined __x86_64__
    enum { AVX512_BF16 = 1 << 5 };
    unsigned features, other[3];
    return machine_simd() == SIMD_AVX512 &&
           __get_cpuid_count(7, 1, &features, other, other + 1, other + 2) &&
           features & AVX512_BF16;
#elif defined __aarch64__
    enum { CAPABILITY_BF16 = 1 << 14 };
    return machine_simd() == SIMD_NEON && getauxval(AT_HWCAP2) & CAPABILITY_BF16;
#else
    return false;
#endif
}

const char *simd_name(Simd simd)
{
    static const char *const names[] = {"baseline", "AVX2", "AVX-512", "NEON"};
    return names[simd];
}

void machine_processor_name(char *name, size_t size)
{
    unsigned words[13] = {0};
#if defined __x86_64__
    for (size_t i = 0; i < 3; i++) {
        unsigned *part = words + 4 * i;
        __get_cpuid(0x80000002U + (unsigned)i, &part[0], &part[1], &part[2], &part[3]);
    }
#endif
    const char *brand = (const char *)words + strspn((const char *)words, " ");
    size_t length = strlen(brand);
    while (length && brand[length - 1] == ' ')
        length--;
    if (length)
        snprintf(name, size, "%.*s", (int)length, brand);
    else
        snprintf(name, size, "processor");
}

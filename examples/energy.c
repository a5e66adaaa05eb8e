/* Keeps a signal on a device, and measures it there with two formulas.
 *
 *     cc energy.c $(pkg-config --cflags --libs offload) -o energy
 *     ./energy gpu
 */
#include <offload.h>
#include <stdio.h>

enum { SAMPLES = 4096 };

static const offload_array form = {
    .name = "x", .dtype = OFFLOAD_FLOAT32, .rank = 1, .shape = {SAMPLES}};

static offload_status measure(offload_device *device, const char *text, offload_data *signal)
{
    float value = 0;
    offload_formula *formula;
    offload_status status = offload_formula_compile(device, text, &form, 1, NULL, 0, &formula);
    if (status == OFFLOAD_OK)
        status = offload_formula_run_with(formula, &(offload_argument){.data = signal},
                                          &(offload_argument){.elements = &value});
    if (status == OFFLOAD_OK)
        printf("%s = %g, with %llu bytes sent\n", text, value,
               (unsigned long long)offload_formula_counters(formula)->bytes_to_device);
    offload_formula_free(formula);
    return status;
}

int main(int count, char **arguments)
{
    float samples[SAMPLES];
    for (int i = 0; i < SAMPLES; i++)
        samples[i] = (float)(i % 8 - 4);

    offload_device *device;
    offload_data *signal = NULL;
    offload_status status = offload_device_open(count > 1 ? arguments[1] : "cpu", NULL, &device);
    if (offload_device_notice(device))
        (void)fprintf(stderr, "%s\n", offload_device_notice(device));
    if (status == OFFLOAD_OK)
        status = offload_data_keep(device, &form, samples, &signal);
    if (status == OFFLOAD_OK)
        status = measure(device, "sum(x * x)", signal);
    if (status == OFFLOAD_OK)
        status = measure(device, "max(abs(x))", signal);
    if (status != OFFLOAD_OK)
        (void)fprintf(stderr, "%s\n", offload_last_error()->message);
    offload_data_free(signal);
    offload_device_close(device);
    return (int)status;
}

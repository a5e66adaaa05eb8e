/* The events of an mlp job, as text. */
#include "show.h"

static bool has_test_accuracy(const offload_epoch *epoch)
{
    return epoch->tested && !isnan(epoch->test_accuracy);
}

/* The epochs of an earlier release have no figures for these columns. */
static bool is_tested_regression(const offload_epoch *epoch)
{
    return epoch->tested && isnan(epoch->test_accuracy) &&
           (epoch->resumed || !isnan(epoch->test_rmse));
}

static void print_epoch_heading(const offload_epoch *epoch)
{
    printf("\nTraining on %" PRId64 " samples, in %s\nepoch        loss", epoch->samples,
           epoch->precision);
    if (!isnan(epoch->accuracy))
        fputs("  accuracy", stdout);
    if (epoch->tested)
        fputs("   test loss", stdout);
    if (has_test_accuracy(epoch))
        fputs("  test acc.", stdout);
    if (is_tested_regression(epoch))
        fputs("  test R2   test RMSE", stdout);
    if (epoch->scaled)
        fputs("  loss scale  skipped", stdout);
    puts("    seconds   GFLOP/s       MCps");
}

/* Of the last epoch, since the first also pays for cold caches. */
static void print_speed(const offload_epoch *epoch)
{
    printf("Last epoch: block %s, %.1f%% padding", epoch->block, 100 * epoch->padding);
    if (epoch->cores)
        printf("; %.0f MCps and %.3g GFLOP/s per core (of %d)", epoch->mcps / epoch->cores,
               epoch->gflops / epoch->cores, epoch->cores);
    if (epoch->cores && epoch->ghz > 0)
        printf(",\n  or %.0f and %.3g per core and GHz (of %.1f)",
               epoch->mcps / epoch->cores / epoch->ghz, epoch->gflops / epoch->cores / epoch->ghz,
               epoch->ghz);
    puts(". MCps are millions of connections a second.");
}

static void print_epoch(const offload_epoch *epoch, const offload_device_info *device)
{
    if (epoch->epoch == 1)
        print_epoch_heading(epoch);
    printf("%5" PRId64 "  %10.5g", epoch->epoch, epoch->loss);
    if (!isnan(epoch->accuracy))
        printf("  %7.2f%%", 100 * epoch->accuracy);
    if (epoch->tested)
        printf("  %10.5g", epoch->test_loss);
    if (has_test_accuracy(epoch))
        printf("  %8.2f%%", 100 * epoch->test_accuracy);
    if (is_tested_regression(epoch))
        printf("  %7.4f  %10.5g", epoch->test_r2, epoch->test_rmse);
    if (epoch->scaled)
        printf("  %10.8g  %7" PRId64, epoch->loss_scale, epoch->skipped_steps);
    printf("  %9.4g  %8.4g  %9.5g%s%s\n", epoch->seconds, epoch->gflops, epoch->mcps,
           wall_time_mark(device), epoch->resumed ? " (resumed)" : "");
    if (epoch->epoch == epoch->epochs)
        print_speed(epoch);
}

static void print_layer(const offload_layer *layer, const offload_device_info *device)
{
    if (layer->layer == 1)
        printf("\nEach layer's products, timed alone%s\n"
               "layer   inputs  outputs  block  padding   GFLOP/s  nearest faster outputs\n",
               device_mark(device));
    printf("%5" PRId64 "  %7" PRId64 "  %7" PRId64 "  %5s  %6.1f%%", layer->layer, layer->inputs,
           layer->outputs, layer->block, 100 * layer->padding);
    if (isnan(layer->gflops)) {
        printf("  %8s  not timed, for lack of memory\n", "-");
        return;
    }
    printf("  %8.4g", layer->gflops);
    const offload_width *widths[] = {&layer->below, &layer->above};
    for (size_t i = 0; i < 2; i++) {
        if (widths[i]->outputs)
            printf("  %" PRId64 " (%.4g)", widths[i]->outputs, widths[i]->gflops);
    }
    puts(layer->below.outputs || layer->above.outputs ? "" : "  -");
}

static void print_rows(const char *before, int64_t rows, const char *after, double seconds,
                       const offload_device_info *device)
{
    printf("%s%" PRId64 " row%s%s in %s%s.\n", before, rows, rows == 1 ? "" : "s", after,
           seconds_text(seconds).text, wall_time_mark(device));
}

static void print_test(const offload_test *test, offload_regression regression,
                       const offload_device_info *device)
{
    printf("\nTest loss %.6g", test->loss);
    if (!isnan(test->accuracy))
        printf(", accuracy %.2f%%", 100 * test->accuracy);
    if (!isnan(regression.rmse))
        printf(", R2 %.4f, RMSE %.6g", regression.r2, regression.rmse);
    print_rows(": ", test->rows, "", test->seconds, device);
}

/* A line for each row: a classifier's label, or else all the outputs. */
static void print_answer(const offload_prediction *prediction)
{
    const offload_array *form = &prediction->values->form;
    const int64_t width = form->shape[form->rank - 1];
    const float *outputs = prediction->values->data;
    for (int64_t row = 0; row < prediction->rows; row++) {
        for (int64_t i = 0; !prediction->labels && i < width; i++)
            printf("%s%.7g", i ? " " : "", outputs[row * width + i]);
        print_on_one_line(prediction->labels ? prediction->labels[row] : "");
        putchar('\n');
    }
}

void show_mlp_event(const offload_event *event)
{
    const offload_prediction *prediction = event->prediction;
    if (event->epoch)
        print_epoch(event->epoch, event->device);
    else if (event->layer)
        print_layer(event->layer, event->device);
    else if (event->test)
        print_test(event->test, (offload_regression){event->test_r2, event->test_rmse},
                   event->device);
    else if (prediction && prediction->values)
        print_answer(prediction);
    else if (prediction)
        print_rows("\nPredicted ", prediction->rows, " into the output folder", prediction->seconds,
                   event->device);
}

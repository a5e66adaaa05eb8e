/* Bars that show where a sample's time goes, at a few of the sizes. */
#include "report/sections.h"

#include <math.h>

enum { SIZES_COMPARED = 3, SIZES_OF_A_RUN = 6, SIZES_OF_A_SWEEP = 12 };

static const char *const parts[] = {"kernel", "transfer", "other"};

/* Queues overlap, so the device's times may add up to more than the whole. */
static void put_bar(const Timing *timing, Nature nature, Text *page)
{
    const double busy = timing->kernel + timing->transfer, whole = fmax(timing->seconds, busy);
    const double times[] = {timing->kernel, timing->transfer, whole - busy};
    text_printf(page, "<div class=\"bar %s\">", nature_name(nature));
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const double percent = 100 * times[i] / whole;
        if (!(percent >= 0.05))
            continue;
        text_printf(page, "<span class=\"%s\" style=\"width:%.2f%%\" title=\"%s: ", parts[i],
                    percent, parts[i]);
        html_figure(page, times[i], UNIT_SECONDS);
        text_append(page, "\">");
        if (percent >= 12)
            text_printf(page, "%.0f%%", percent);
        text_append(page, "</span>");
    }
    text_append(page, "</div>");
}

static void put_line(const Digest *digest, const Timing *timing, Text *page)
{
    const Source *source = &digest->sources.items[timing->source];
    text_append(page, "<div>");
    html_name(page, source->id, source->nature);
    text_append(page, "</div>");
    put_bar(timing, source->nature, page);
    text_append(page, "<div class=\"total\">");
    html_figure(page, timing->seconds, UNIT_SECONDS);
    if (!isnan(timing->setup)) {
        text_append(page, " <small>set-up ");
        html_figure(page, timing->setup, UNIT_SECONDS);
        text_append(page, "</small>");
    }
    text_append(page, "</div>\n");
}

/* Whether a step is among `shown` that are spread evenly from the first to the last. */
static bool is_chosen(size_t index, size_t steps, size_t shown)
{
    for (size_t i = 0; i < shown; i++) {
        if (index == i * (steps - 1) / (shown - 1))
            return true;
    }
    return false;
}

void put_time_split(const Digest *digest, Text *page)
{
    const Timing *timings = (const Timing *)digest->timings.items;
    const size_t shown = digest->sweeps              ? SIZES_OF_A_SWEEP
                         : digest->sources.count > 1 ? SIZES_COMPARED
                                                     : SIZES_OF_A_RUN;
    size_t steps = 1;
    for (size_t i = 1; i < digest->timings.count; i++)
        steps += timings[i].step != timings[i - 1].step;
    html_open_section(page, "Where the time goes",
                      "Kernel and transfer are by the device's clock. Where they overlap, the bar "
                      "shows their shares of the sum.");
    text_append(page, "<ul class=\"legend\"><li><b class=\"kernel\"></b>kernel</li>"
                      "<li><b class=\"transfer\"></b>transfer</li>"
                      "<li><b class=\"other\"></b>launching and the host</li></ul>\n"
                      "<div class=\"split\">");
    for (size_t i = 0, index = 0; i < digest->timings.count; i++) {
        const bool begins = i == 0 || timings[i].step != timings[i - 1].step;
        index += begins;
        if (!is_chosen(index - 1, steps, shown))
            continue;
        if (begins)
            html_wrap(page, "<h3>", timings[i].label, "</h3>");
        put_line(digest, &timings[i], page);
    }
    text_append(page, "</div>");
    if (steps > shown)
        text_printf(page, "<p class=\"note\">These are %zu of the table's %zu %s.</p>\n", shown,
                    steps, digest->compares ? "sizes" : "rounds");
    html_close_section(page);
}

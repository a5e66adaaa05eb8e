#include "shell_check.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* `entry` runs from a line "SLR1:" to `end`, with lines such as "LUTs:  213120". */
static void take_figure(const char *entry, const char *end, const char *label, uint32_t *figure)
{
    const char *line = strstr(entry, label);
    if (line && line < end)
        *figure = (uint32_t)strtoul(line + strlen(label), NULL, 10);
}

static uint32_t take_regions(const char *section, BoardRegion *regions)
{
    uint32_t count = 0;
    for (; count < PLATFORM_MAX_REGIONS; count++) {
        char label[16];
        snprintf(label, sizeof label, "SLR%u:", count);
        const char *entry = strstr(section, label);
        if (!entry)
            break;
        const char *next = strstr(entry + 1, "SLR"), *end = next ? next : strchr(entry, '\0');
        take_figure(entry, end, "LUTs:", &regions[count].luts);
        take_figure(entry, end, "DSPs:", &regions[count].dsps);
        take_figure(entry, end, "BRAMs:", &regions[count].brams);
        take_figure(entry, end, "URAMs:", &regions[count].urams);
    }
    return count;
}

Status shell_check_regions(const char *report, Platform *platform, bool *found)
{
    const char *section = strstr(report, "Per SLR");
    Platform real = *platform;
    real.region_count = section ? take_regions(section, real.regions) : 0;
    *found = real.region_count > 0;
    if (!*found)
        return STATUS_OK;
    if (platform_check_regions(platform, &real) != STATUS_OK)
        return FAIL(STATUS_INVALID,
                    "going by platforminfo, the description does not suit %s: %s; correct its "
                    "`regions` and `units`",
                    platform->shell, error_last()->message);
    *platform = real;
    return STATUS_OK;
}

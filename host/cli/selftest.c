/* offload selftest */
#include "commands.h"

#include "console.h"
#include "stop.h"

#include <stdio.h>

static bool show_event(const offload_event *event, void *context)
{
    (void)context;
    if (!console_take_event(event) && event->kind == OFFLOAD_EVENT_SELFTEST)
        puts(event->finding->line);
    return console_flush() && (!stop_signal() || event->kind == OFFLOAD_EVENT_DONE);
}

int command_selftest(const Arguments *arguments)
{
    const int refused = arguments_refuse_dashes(arguments, 0);
    if (refused)
        return refused;
    if (arguments->operand_count || arguments->override_count || arguments->result_file)
        return console_misuse(
            "selftest takes no job, --set or -o; choose the device with --device, "
            "and a folder for the report with --out");
    stop_set_started(false);
    const offload_status status = offload_selftest(arguments->options, show_event, NULL);
    return status == OFFLOAD_STOPPED ? OFFLOAD_FAILED : (int)status;
}

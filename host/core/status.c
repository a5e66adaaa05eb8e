#include "core/status.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local Error last;

void error_append(const char *format, ...)
{
    const size_t used = strlen(last.message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(last.message + used, sizeof last.message - used, format, arguments);
    va_end(arguments);
}

static void set(Status status, const char *format, va_list arguments)
{
    Error error = {.status = status};
    vsnprintf(error.message, sizeof error.message, format, arguments);
    last = error;
}

void error_set(Status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set(status, format, arguments);
    va_end(arguments);
}

void error_set_errno(Status status, const char *format, ...)
{
    char buffer[128];
    const int code = errno;
    const char *reason = strerror_r(code, buffer, sizeof buffer);
    va_list arguments;
    va_start(arguments, format);
    set(code == ENOMEM ? STATUS_FAILED : status, format, arguments);
    va_end(arguments);
    error_append(": %s", reason);
    last.no_memory = code == ENOMEM;
    errno = code;
}

void error_set_no_memory(void)
{
    last = (Error){.status = STATUS_FAILED, .message = "out of memory", .no_memory = true};
}

void error_add_context(const char *format, ...)
{
    const Error inner = last;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(last.message, sizeof last.message, format, arguments);
    va_end(arguments);
    error_append(": %s", inner.message);
}

void error_locate(const char *file, int line, const char *setting)
{
    if (file && !last.file[0])
        snprintf(last.file, sizeof last.file, "%s", file);
    if (!last.line)
        last.line = line;
    if (setting && !last.setting[0])
        snprintf(last.setting, sizeof last.setting, "%s", setting);
}

Error *error_last(void)
{
    return &last;
}

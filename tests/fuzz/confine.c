/* Only an @include can make a parser open another file. The linker's --wrap routes both ways to one
 * through here, so that no input reaches outside the scratch folder. */
#include "fuzz.h"

#include <libconfig.h>
#include <string.h>

Status real_source_read(const char *path, Text *text) __asm__("__real_source_read");
Status confined_source_read(const char *path, Text *text) __asm__("__wrap_source_read");
int real_read_string(config_t *config, const char *text) __asm__("__real_config_read_string");
int confined_read_string(config_t *config, const char *text) __asm__("__wrap_config_read_string");

Status confined_source_read(const char *path, Text *text)
{
    const size_t length = strlen(scratch_folder());
    if (strncmp(path, scratch_folder(), length) != 0 || strchr(path + length, '/') ||
        path[length] == '.')
        return FAIL(STATUS_INVALID, "%s is outside the scratch folder", path);
    return real_source_read(path, text);
}

/* libconfig follows an @include that starts a line. The library must never hand it one. */
int confined_read_string(config_t *config, const char *text)
{
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += strspn(line, " \t\n");
        REQUIRE(*line != '@');
    }
    return real_read_string(config, text);
}

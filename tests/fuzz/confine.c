/* Only an @include can make a parser open another file. The linker's --wrap routes that
 * through here, so that no input reaches outside the scratch folder. */
#include "fuzz.h"

#include <string.h>

Status real_source_read(const char *path, Text *text) __asm__("__real_source_read");
Status confined_source_read(const char *path, Text *text) __asm__("__wrap_source_read");
Status confined_source_read(const char *path, Text *text)
{
    const size_t length = strlen(scratch_folder());
    if (strncmp(path, scratch_folder(), length) != 0 || strchr(path + length, '/') ||
        path[length] == '.')
        return FAIL(STATUS_INVALID, "%s is outside the scratch folder", path);
    return real_source_read(path, text);
}

/* A job file's text, whichever editor saved it. */
#include "config/setting.h"

#include "core/file.h"
#include "io/decoder.h"

#include <string.h>
#include <sys/stat.h>

Status source_read(const char *path, Text *text)
{
    struct stat facts;
    if (stat(path, &facts) == 0 && S_ISDIR(facts.st_mode))
        return FAIL(STATUS_INVALID, "%s is a folder; name a job file", path);
    const size_t length = strlen(path);
    if (length > 4 && strcmp(path + length - 4, ".npy") == 0)
        return FAIL(STATUS_INVALID,
                    "%s is an array, not a job file; to compute on it, use "
                    "offload eval \"sum(x)\" x=%s",
                    path, path);
    SCOPED_TEXT raw = {0};
    SCOPED_TEXT decoded = {0};
    TRY(file_read_all(path, SETTINGS_MAX_BYTES, &raw));
    Undecoded bytes = {text_string(&raw), raw.length};
    SCOPED(decoder_close) Decoder decoder;
    TRY(decoder_open(path, NULL, &bytes, &decoder));
    TRY(decoder_run(&decoder, &bytes, true, &decoded));
    if (bytes.left || strlen(text_string(&decoded)) != decoded.length)
        return FAIL(STATUS_INVALID,
                    "%s is not a text file, or is UTF-16 with no byte-order mark; save the job as "
                    "plain text, in UTF-8",
                    path);
    for (const char *at = text_string(&decoded); *at; at++) {
        if (at[0] != '\r' || at[1] != '\n')
            text_append_bytes(text, *at == '\r' ? "\n" : at, 1);
    }
    return text_status(text);
}

#include "io/decoder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *take_mark(Undecoded *bytes, const char *otherwise)
{
    static const struct {
        const char *bytes;
        size_t length;
        const char *encoding;
    } marks[] = {{"\xEF\xBB\xBF", 3, NULL},
                 {"\xFF\xFE\0\0", 4, "UTF-32LE"},
                 {"\0\0\xFE\xFF", 4, "UTF-32BE"},
                 {"\xFF\xFE", 2, "UTF-16LE"},
                 {"\xFE\xFF", 2, "UTF-16BE"}};
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        const size_t length = marks[i].length;
        if (bytes->left >= length && memcmp(bytes->next, marks[i].bytes, length) == 0) {
            *bytes = (Undecoded){bytes->next + length, bytes->left - length};
            return marks[i].encoding;
        }
    }
    return otherwise;
}

Status decoder_open(const char *path, const char *encoding, Undecoded *bytes, Decoder *decoder)
{
    *decoder = (Decoder){0};
    encoding = take_mark(bytes, encoding);
    if (!encoding)
        return STATUS_OK;
    iconv_t converter = iconv_open("UTF-8", encoding);
    if (converter == (iconv_t)-1 && errno == EINVAL)
        return FAIL(STATUS_INVALID,
                    "%s cannot be read in the encoding \"%s\"; iconv --list shows the known ones",
                    path, encoding);
    if (converter == (iconv_t)-1)
        return FAIL_ERRNO(STATUS_FAILED, "cannot decode %s", path);
    *decoder = (Decoder){encoding, converter};
    return STATUS_OK;
}

/* With a `next` of NULL, iconv gives the character that it may have held back. */
static void convert(iconv_t converter, char **next, size_t *left, Text *text)
{
    for (bool is_full = true; is_full;) {
        char piece[16 * KIB], *to = piece;
        size_t room = sizeof piece;
        is_full = iconv(converter, next, left, &to, &room) == (size_t)-1 && errno == E2BIG;
        text_append_bytes(text, piece, (size_t)(to - piece));
    }
}

Status decoder_run(Decoder *decoder, Undecoded *bytes, bool is_last, Text *text)
{
    char *next = (char *)bytes->next;
    if (decoder->encoding) {
        convert(decoder->converter, &next, &bytes->left, text);
        if (is_last)
            convert(decoder->converter, NULL, NULL, text);
    } else {
        text_append_bytes(text, next, bytes->left);
        next += bytes->left;
        bytes->left = 0;
    }
    bytes->next = next;
    return text_status(text);
}

void decoder_close(Decoder *decoder)
{
    if (decoder->encoding)
        iconv_close(decoder->converter);
    *decoder = (Decoder){0};
}

bool is_utf8(const char *string)
{
    for (int length; *string; string += length) {
        if (!(length = utf8_length(string)))
            return false;
    }
    return true;
}

char *escape_to_utf8(const char *string)
{
    if (is_utf8(string))
        return strdup(string);
    char *copy = malloc(4 * strlen(string) + 1), *to = copy;
    if (!copy)
        return NULL;
    for (int length; *string; string += length ? length : 1) {
        length = utf8_length(string);
        to = length ? mempcpy(to, string, (size_t)length)
                    : to + snprintf(to, sizeof "\\xb5", "\\x%02x", (unsigned char)*string);
    }
    *to = '\0';
    return copy;
}

#include "console.h"

#include <sys/syscall.h>
#include <unistd.h>

/* In UTF-8, this byte and one from 0x80 to 0x9f make a control character too. */
enum { CONTROL_LEAD = 0xc2 };

typedef struct {
    int fd;
    bool holds_lead; /* the last write ended in CONTROL_LEAD */
    char buffer[4096];
} PlainStream;

static bool is_control(unsigned char byte)
{
    return (byte < ' ' && byte != '\n' && byte != '\t') || byte == 0x7f;
}

static bool ends_control(unsigned char byte)
{
    return byte >= 0x80 && byte <= 0x9f;
}

bool has_control_character(const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (is_control(*at) || (*at == CONTROL_LEAD && ends_control(at[1])))
            return true;
    }
    return false;
}

/* A write that a signal interrupts fails, as in any stream, so that a blocked run can stop. No
 * thread is ever cancelled, so a live frame is spared what libc's write does about that. */
static bool write_all(int fd, const char *bytes, size_t length)
{
    for (ssize_t count; length; bytes += count, length -= (size_t)count) {
        if ((count = syscall(SYS_write, fd, bytes, length)) < 0)
            return false;
    }
    return true;
}

static bool write_byte(int fd, unsigned char byte, bool spelt_out)
{
    static const char digits[] = "0123456789abcdef";
    const char spelling[] = {'\\', 'x', digits[byte >> 4], digits[byte & 15]};
    return spelt_out ? write_all(fd, spelling, sizeof spelling) : write_all(fd, (char *)&byte, 1);
}

/* Nearly all text is plain, so the first loop has no branch, and vectorises. */
static size_t plain_length(const unsigned char *bytes, size_t length)
{
    unsigned char suspect = 0;
    for (size_t i = 0; i < length; i++)
        suspect |= (bytes[i] < '\t') | ((bytes[i] > '\n') & (bytes[i] < ' ')) | (bytes[i] > '~');
    size_t plain = suspect ? 0 : length;
    while (plain < length && !is_control(bytes[plain]) && bytes[plain] != CONTROL_LEAD)
        plain++;
    return plain;
}

static ssize_t write_plainly(void *context, const char *text, size_t length)
{
    PlainStream *stream = context;
    const unsigned char *bytes = (const unsigned char *)text;
    for (size_t done = 0; done < length;) {
        const unsigned char byte = bytes[done];
        const bool is_pair = stream->holds_lead && ends_control(byte);
        const bool spelt_out = is_pair || is_control(byte);
        if (stream->holds_lead && !write_byte(stream->fd, CONTROL_LEAD, is_pair))
            return 0;
        stream->holds_lead = byte == CONTROL_LEAD;
        const size_t plain = spelt_out ? 0 : plain_length(bytes + done, length - done);
        if (spelt_out ? !write_byte(stream->fd, byte, true)
                      : !write_all(stream->fd, text + done, plain))
            return 0;
        done += plain ? plain : 1;
    }
    return (ssize_t)length;
}

static bool replace(FILE **standard, PlainStream *stream, int buffering)
{
    FILE *file = fopencookie(stream, "w", (cookie_io_functions_t){.write = write_plainly});
    if (!file)
        return false;
    file->_fileno = stream->fd; /* MPI and drivers write their own messages to fileno(stderr) */
    setvbuf(file, stream->buffer, buffering, sizeof stream->buffer);
    *standard = file;
    return true;
}

bool plain_streams_install(void)
{
    static PlainStream out = {.fd = STDOUT_FILENO}, errors = {.fd = STDERR_FILENO};
    return replace(&stdout, &out, isatty(STDOUT_FILENO) ? _IOLBF : _IOFBF) &&
           replace(&stderr, &errors, _IONBF);
}

void print_on_one_line(const char *text)
{
    for (const char *end; (end = strchr(text, '\n')); text = end + 1)
        printf("%.*s\\x0a", (int)(end - text), text);
    fputs(text, stdout);
}

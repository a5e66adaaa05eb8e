/* Numbers and sizes as people type them, in job files and in options. */
#ifndef OFFLOAD_CONFIG_LITERAL_H
#define OFFLOAD_CONFIG_LITERAL_H

#include "core/base.h"
#include "core/status.h"

#define MAX_THREADS 4096

typedef struct {
    bool is_integer; /* written with no point or exponent, and within int64 */
    int64_t integer;
    double real;    /* infinite if it is too large */
    bool is_uint64; /* past int64, and `integer` has its bits */
} ParsedNumber;

/* Each of these takes the whole text or nothing. */

/* Decimal whatever its leading zeros, or hexadecimal after 0x; libconfig's L may follow. */
bool parse_number(const char *text, ParsedNumber *number);
/* "true" or "false", in any letter case. */
bool parse_bool(const char *text, bool *value);
/* As Python prints a float or a complex number: "nan", "2j", "(1-2.5j)". */
bool parse_complex(const char *text, double parts[2], bool *is_complex);

/* "28" or "1e6", but not "2.5". */
Status parse_whole(const char *text, uint64_t lowest, uint64_t highest, uint64_t *value);
/* Bytes: "4096"; "64MiB" and "4G" are binary, and "1.5 GB" is decimal. */
Status parse_size(const char *text, uint64_t *bytes);

#endif

#include "config/literal.h"

#include "core/text.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char decimal_digits[] = "0123456789";

static const char *after_sign(const char *text)
{
    return text + (*text == '+' || *text == '-');
}

/* The end of the unsigned decimal number at `text`; `text` itself if there is none. */
static const char *after_decimal(const char *text)
{
    const char *at = text + strspn(text, decimal_digits);
    const bool point = *at == '.';
    if (point)
        at += 1 + strspn(at + 1, decimal_digits);
    if (at == text + point)
        return text;
    if (*at != 'e' && *at != 'E')
        return at;
    const char *exponent = after_sign(at + 1);
    const size_t digits = strspn(exponent, decimal_digits);
    return digits ? exponent + digits : at;
}

bool parse_number(const char *text, ParsedNumber *number)
{
    const char *digits = after_sign(text);
    const bool hexadecimal = digits[0] == '0' && (digits[1] == 'x' || digits[1] == 'X');
    const char *first = hexadecimal ? digits + 2 : digits;
    const char *end =
        first + strspn(first, hexadecimal ? "0123456789abcdefABCDEF" : decimal_digits);
    const bool whole = end > first && (!*end || strcmp(end, "L") == 0 || strcmp(end, "LL") == 0);
    if (!whole && (after_decimal(digits) == digits || *after_decimal(digits)))
        return false;
    *number = (ParsedNumber){.real = parse_double(text, NULL)};
    if (whole) {
        errno = 0;
        number->integer = strtoll(text, NULL, hexadecimal ? 16 : 10);
        number->is_integer = errno == 0;
        if (errno && *text != '-') {
            errno = 0;
            number->integer = (int64_t)strtoull(text, NULL, hexadecimal ? 16 : 10);
            number->is_uint64 = errno == 0;
        }
    }
    return true;
}

bool parse_bool(const char *text, bool *value)
{
    if (!equal_in_any_case(text, "true") && !equal_in_any_case(text, "false"))
        return false;
    *value = equal_in_any_case(text, "true");
    return true;
}

/* Reads a signed real number and the spaces around it. */
static bool take_real(const char **at, double *value)
{
    const char *sign = *at + strspn(*at, " ");
    const char *digits = after_sign(sign) + strspn(after_sign(sign), " ");
    char word[4] = "";
    memcpy(word, digits, strnlen(digits, sizeof word - 1));
    const bool named = equal_in_any_case(word, "inf") || equal_in_any_case(word, "nan");
    const char *end = named ? digits + 3 : after_decimal(digits);
    if (end == digits)
        return false;
    *value = copysign(parse_double(digits, NULL), *sign == '-' ? -1 : 1);
    *at = end + strspn(end, " ");
    return true;
}

bool parse_complex(const char *text, double parts[2], bool *is_complex)
{
    const bool bracketed = *text == '(';
    const char *at = text + bracketed;
    double first, second = 0;
    if (!take_real(&at, &first))
        return false;
    const bool two_parts = *at == '+' || *at == '-';
    if (two_parts && !take_real(&at, &second))
        return false;
    const bool imaginary = *at == 'j' || *at == 'J';
    if ((two_parts && !imaginary) || strcmp(at + imaginary, bracketed ? ")" : "") != 0)
        return false;
    *is_complex = imaginary;
    parts[0] = imaginary && !two_parts ? 0 : first;
    parts[1] = imaginary && !two_parts ? first : second;
    return true;
}

Status parse_whole(const char *text, uint64_t lowest, uint64_t highest, uint64_t *value)
{
    ParsedNumber number;
    if (!parse_number(text, &number) || number.real != floor(number.real))
        return FAIL(STATUS_INVALID, "expected a whole number, not \"%s\"", text);
    /* Beyond 2^53, what was typed may have been rounded. */
    const bool exact = number.is_integer || fabs(number.real) < 0x1p53;
    if (exact && !number.is_integer)
        number.integer = (int64_t)number.real;
    if (!exact || number.integer < 0 || (uint64_t)number.integer < lowest ||
        (uint64_t)number.integer > highest)
        return FAIL(STATUS_INVALID,
                    "%s is out of range; give a whole number from %" PRIu64 " to %" PRIu64 "%s",
                    text, lowest, highest, exact ? "" : ", with all its digits");
    *value = (uint64_t)number.integer;
    return STATUS_OK;
}

/* 0 for what is not a unit. */
static double bytes_in_unit(const char *unit)
{
    static const char prefixes[] = "kmgt";
    if (!*unit || equal_in_any_case(unit, "b"))
        return 1;
    const char *prefix = strchr(prefixes, *unit | 0x20);
    const bool binary =
        !unit[1] || equal_in_any_case(unit + 1, "i") || equal_in_any_case(unit + 1, "ib");
    if (!prefix || !(binary || equal_in_any_case(unit + 1, "b")))
        return 0;
    return pow(binary ? 1024 : 1000, (double)(prefix - prefixes + 1));
}

Status parse_size(const char *text, uint64_t *bytes)
{
    ParsedNumber number;
    double amount;
    if (parse_number(text, &number)) {
        amount = number.real;
    } else {
        const char *unit = after_decimal(text);
        amount =
            unit == text ? 0 : parse_double(text, NULL) * bytes_in_unit(unit + strspn(unit, " "));
    }
    if (!(amount >= 1 && amount < 0x1p62))
        return FAIL(STATUS_INVALID, "expected a size such as 64MiB, 4G or 1.5 GB, not \"%s\"",
                    text);
    *bytes = (uint64_t)round(amount);
    return STATUS_OK;
}

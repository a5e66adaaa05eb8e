#include "io/csv.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

typedef unsigned __int128 Wide;

enum { MOST_FIVES = 27 }; /* whose product fits 63 bits */

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool take_word(const char **at, const char *word)
{
    size_t length = 0;
    while (word[length] && lower_case((*at)[length]) == word[length])
        length++;
    *at += word[length] ? 0 : length;
    return !word[length];
}

static double power_of_two(int exponent)
{
    const uint64_t bits = (uint64_t)(1023 + exponent) << 52;
    double power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

/* digits * 10^exponent with a single rounding, where 5^|exponent| fits 63 bits. That covers most of
 * what savetxt writes, at several times the speed of strtod. */
static bool scale_exactly(uint64_t digits, int64_t exponent, double *value)
{
    const uint64_t places = (uint64_t)(exponent < 0 ? -exponent : exponent);
    if (places > MOST_FIVES)
        return false;
    static const uint64_t low[] = {1, 5, 25, 125, 625, 3125, 15625, 78125};
    static const uint64_t high[] = {1, 390625, 152587890625, 59604644775390625};
    const uint64_t five = low[places % 8] * high[places / 8]; /* to the power of `places` */
    int twos = (int)exponent;
    if (digits == 0 || (digits | five) >> 53 == 0) {
        *value = exponent < 0 ? (double)digits / (double)five : (double)digits * (double)five;
    } else if (exponent >= 0) {
        *value = (double)((Wide)digits * five);
    } else {
        /* The quotient has 62 or 63 bits, so its last can stand for the remainder. */
        const int shift = 62 + __builtin_clzll(digits) - __builtin_clzll(five);
        const Wide dividend = (Wide)digits << shift;
        const uint64_t quotient = (uint64_t)(dividend / five);
        *value = (double)(int64_t)(quotient | ((Wide)quotient * five != dividend));
        twos -= shift;
    }
    *value *= power_of_two(twos);
    return true;
}

static bool convert_slowly(const char *first, const char *end, double *value)
{
    char copy[CSV_MAX_NUMBER + 1];
    if (end - first > CSV_MAX_NUMBER)
        return false;
    char *to = copy;
    for (; first < end; first++)
        *to++ = *first == ',' ? '.' : lower_case(*first) == 'd' ? 'e' : *first;
    *to = '\0';
    *value = parse_double(copy, NULL);
    return true;
}

static const char *take_digits(const char *at, uint64_t *digits, bool *overflowed)
{
    uint64_t sum = *digits;
    for (; is_digit(*at) && sum < UINT64_MAX / 10; at++)
        sum = sum * 10 + (uint64_t)(*at - '0');
    for (; is_digit(*at); at++)
        *overflowed |= __builtin_mul_overflow(sum, 10, &sum) ||
                       __builtin_add_overflow(sum, (uint64_t)(*at - '0'), &sum);
    *digits = sum;
    return at;
}

/* Fortran writes D for E. */
static const char *take_exponent(const char *at, int64_t *exponent)
{
    if (lower_case(*at) != 'e' && lower_case(*at) != 'd')
        return at;
    const char *digit = at + 1 + (at[1] == '-' || at[1] == '+');
    if (!is_digit(*digit))
        return at;
    int64_t size = 0;
    for (; is_digit(*digit); digit++)
        size = size < INT32_MAX ? size * 10 + (*digit - '0') : size;
    *exponent += at[1] == '-' ? -size : size;
    return digit;
}

/* Whether the digits, without their mark and times 10^exponent, are a whole number of 64 bits. */
static bool scale_to_whole(const char *first, const char *end, int64_t exponent, uint64_t *whole)
{
    for (; end > first && (end[-1] == '0' || !is_digit(end[-1])); end--)
        exponent += end[-1] == '0';
    bool overflowed = false;
    *whole = 0;
    while (first < end) {
        first += !is_digit(*first);
        overflowed |= __builtin_mul_overflow(*whole, 10, whole) ||
                      __builtin_add_overflow(*whole, (uint64_t)(*first++ - '0'), whole);
        if (overflowed)
            return false;
    }
    for (; *whole && exponent > 0 && !overflowed; exponent--)
        overflowed = __builtin_mul_overflow(*whole, 10, whole);
    return !overflowed && (exponent == 0 || *whole == 0);
}

static bool has_these_digits(double value, const char *first, const char *end)
{
    char digits[DBL_MAX_10_EXP + 2];
    first += strspn(first, "0");
    return snprintf(digits, sizeof digits, "%.0f", value) == end - first &&
           memcmp(digits, first, (size_t)(end - first)) == 0;
}

/* The scanners return the end of what they read, or NULL if there is no number. */
static const char *scan_not_finite(const char *at, double *part)
{
    *part = lower_case(*at) == 'n' ? NAN : INFINITY;
    if (take_word(&at, "nan(")) /* with a payload, as in nan(ind) */
        return (at = strchr(at, ')')) ? at + 1 : NULL;
    return take_word(&at, "nan") || take_word(&at, "infinity") || take_word(&at, "inf") ? at : NULL;
}

/* What follows "1.#" from Microsoft's older C library, which pads it like a fraction. */
static const char *scan_windows_not_finite(const char *at, double *part)
{
    int64_t exponent = 0;
    *part = take_word(&at, "inf") ? INFINITY : NAN;
    if (isnan(*part) && !take_word(&at, "ind") && !take_word(&at, "qnan") &&
        !take_word(&at, "snan"))
        return NULL;
    return take_exponent(at + strspn(at, "0"), &exponent);
}

static const char *scan_unsigned(const char *first, char decimal, CellValue *value, double *part)
{
    uint64_t digits = 0;
    int64_t exponent = 0;
    bool overflowed = false;
    const char *const whole_end = take_digits(first, &digits, &overflowed), *at = whole_end;
    if ((*at == '.' && decimal != ',') || (*at == ',' && decimal != '.' && is_digit(at[1]))) {
        value->decimal = *at;
        at = take_digits(at + 1, &digits, &overflowed);
        exponent = whole_end + 1 - at;
    }
    if (whole_end == first && exponent == 0)
        return scan_not_finite(first, part);
    if ((*at == '#' || *at == ',') && (!strncmp(first, "1.#", 3) || !strncmp(first, "1,#", 3)))
        return scan_windows_not_finite(first + 3, part);
    const char *end = take_exponent(at, &exponent);
    value->may_be_group =
        end == at && exponent == -3 && whole_end > first && whole_end - first <= 3 && *first != '0';
    if ((overflowed || !scale_exactly(digits, exponent, part)) && !convert_slowly(first, end, part))
        return NULL;
    value->is_integer = end == whole_end;
    if (value->is_integer) {
        value->is_whole = !overflowed;
        value->magnitude = digits;
        value->is_rounded =
            overflowed ? !has_these_digits(*part, first, end)
                       : digits >> DBL_MANT_DIG && (*part >= 0x1p64 || (uint64_t)*part != digits);
    } else {
        value->is_whole = *part <= 0x1p64 && (*part >= 0x1p53 || *part == (double)(int64_t)*part) &&
                          scale_to_whole(first, at, exponent, &value->magnitude);
    }
    return end;
}

static const char *scan_signed(const char *at, char decimal, CellValue *value, double *part)
{
    const bool negative = *at == '-' || (*at == '\xE2' && take_word(&at, "\xE2\x88\x92")); /* − */
    at += *at == '-' || *at == '+';
    const char *end = scan_unsigned(at, decimal, value, part);
    *part = negative ? -*part : *part;
    return end;
}

static bool read_real(const char *cell, char decimal, CellValue *value)
{
    *value = (CellValue){.kind = CELL_REAL};
    const char *end = scan_signed(cell, decimal, value, &value->real);
    return end && !*end;
}

/* "(1+2j)", "1-2i", "2j", and the "(1+-2j)" of older NumPy. */
static bool read_complex(const char *at, char decimal, CellValue *value)
{
    *value = (CellValue){.kind = CELL_COMPLEX};
    const bool bracketed = take_word(&at, "(");
    at = scan_signed(at, decimal, value, &value->imaginary);
    if (at && (*at == '+' || *at == '-')) {
        value->real = value->imaginary;
        at = scan_signed(at + (at[0] == '+' && at[1] == '-'), decimal, value, &value->imaginary);
    }
    value->is_integer = value->is_whole = value->is_rounded = value->may_be_group = false;
    return at && (take_word(&at, "j") || take_word(&at, "i")) &&
           (!bracketed || take_word(&at, ")")) && !*at;
}

/* Thousands in groups of exactly three, set apart by `mark`. */
static bool read_grouped(const char *at, const char *mark, char decimal, CellValue *value)
{
    char plain[64];
    if (strlen(at) >= sizeof plain)
        return false;
    const size_t sign = *at == '-' || *at == '+', leading = strspn(at + sign, "0123456789");
    if (leading < 1 || leading > 3 || at[sign] == '0')
        return false;
    char *to = mempcpy(plain, at, sign + leading);
    for (at += sign + leading; take_word(&at, mark); at += 3) {
        if (strspn(at, "0123456789") != 3)
            return false;
        to = mempcpy(to, at, 3);
    }
    memcpy(to, at, strlen(at) + 1);
    return read_real(plain, decimal, value);
}

static bool read_with_thousands(const char *cell, char decimal, CellValue *value)
{
    static const struct {
        const char *mark;
        char decimal; /* that it goes with */
    } styles[] = {{",", '.'},  {".", ','},      {" ", 0},           {"'", 0},
                  {"\xA0", 0}, {"\xC2\xA0", 0}, {"\xE2\x80\xAF", 0}};
    for (size_t i = 0; i < COUNT_OF(styles); i++) {
        const char implied = styles[i].decimal;
        if ((!implied || !decimal || implied == decimal) &&
            read_grouped(cell, styles[i].mark, implied ? implied : decimal, value)) {
            value->decimal = implied ? implied : value->decimal;
            return true;
        }
    }
    return false;
}

static bool is_missing(const char *cell)
{
    static const char *const words[] = {"",         "na",   "n/a",  "#n/a", "#na",
                                        "#n/a n/a", "<na>", "null", "none"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (equal_in_any_case(cell, words[i]))
            return true;
    }
    return false;
}

static bool read_bool(const char *cell, CellValue *value)
{
    const bool truth = equal_in_any_case(cell, "true");
    *value = (CellValue){
        .kind = CELL_BOOL, .real = truth, .is_integer = true, .is_whole = true, .magnitude = truth};
    return truth || equal_in_any_case(cell, "false");
}

void cell_value(const char *cell, char decimal, CellValue *value)
{
    if (!read_real(cell, decimal, value) && !read_complex(cell, decimal, value) &&
        !read_with_thousands(cell, decimal, value) && !read_bool(cell, value))
        *value = (CellValue){.kind = is_missing(cell) ? CELL_MISSING : CELL_TEXT, .real = NAN};
}

#include "io/number_text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const double powers_of_ten[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,
                                       1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19};

/* Within these limits the arithmetic of ordinary_text is exact, and no exponent is written. */
static bool is_ordinary(double value)
{
    return fabs(value) >= 1e-3 && fabs(value) < 1e15;
}

/* `size` times 10^places, rounded to the nearest whole number, and on a tie to the even one. */
static uint64_t scaled(double size, int places)
{
    uint64_t bits;
    memcpy(&bits, &size, sizeof bits);
    const uint64_t one = (uint64_t)1 << 52, mantissa = one | (bits & (one - 1));
    const int shift = 1023 + 52 - (int)(bits >> 52);
    const __uint128_t product = (__uint128_t)mantissa * (uint64_t)powers_of_ten[places];
    const __uint128_t below_half = ((__uint128_t)1 << (shift - 1)) - 1;
    return (uint64_t)((product + below_half + (product >> shift & 1)) >> shift);
}

/* Twenty digits, with leading zeros. The groups do not wait for each other's divisions. */
static void write_digits(uint64_t number, char *digits)
{
    const uint32_t high = (uint32_t)(number / 100000000 % 100000000), low = number % 100000000;
    const uint32_t groups[] = {(uint32_t)(number / 10000000000000000), high / 10000, high % 10000,
                               low / 10000, low % 10000};
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        const uint32_t left = groups[i] / 100, right = groups[i] % 100;
        *digits++ = (char)('0' + left / 10);
        *digits++ = (char)('0' + left % 10);
        *digits++ = (char)('0' + right / 10);
        *digits++ = (char)('0' + right % 10);
    }
}

/* 17 significant digits, or 15 if they read back. It takes a tenth of the time of snprintf, which
 * was the largest part of answering a live frame. */
static NumberText ordinary_text(double value)
{
    const double size = fabs(value);
    int places = 19;
    while (size * powers_of_ten[places] >= 1e17)
        places--;
    uint64_t digits = scaled(size, places);
    const uint64_t fewer = (digits + 50) / 100;
    if ((double)fewer / powers_of_ten[places - 2] == size)
        digits = fewer * 100;

    char all[40] = "";
    write_digits(digits, all);
    const int point = 20 - places;
    int first = 0, end = 20;
    while (first < point - 1 && all[first] == '0')
        first++;
    while (end > point + 1 && all[end - 1] == '0')
        end--;
    char text[40 + sizeof(NumberText)] = "-", *to = text + (value < 0);
    memcpy(to, all + first, 20);
    to += point - first;
    *to++ = '.';
    memcpy(to, all + point, 20);
    to[end - point] = '\0';
    NumberText result;
    memcpy(result.text, text, sizeof result.text);
    return result;
}

/* As %g writes it, a whole number of nanoseconds below 1e-4: the time of a live record. */
static NumberText nanoseconds_text(int64_t count)
{
    const NumberText digits = integer_text(count);
    const size_t length = strlen(digits.text);
    size_t kept = length;
    while (digits.text[kept - 1] == '0')
        kept--;
    NumberText result = {{digits.text[0], '.'}};
    memcpy(result.text + 2, digits.text + 1, kept - 1);
    memcpy(result.text + kept + (kept > 1), (char[]){'e', '-', '0', (char)('0' + 10 - length), 0},
           5);
    return result;
}

NumberText real_text(double value)
{
    if (is_ordinary(value))
        return ordinary_text(value);
    if (value > 0 && value < 1e-4 && rint(value * 1e9) / 1e9 == value)
        return nanoseconds_text((int64_t)rint(value * 1e9));
    if (isnan(value))
        return (NumberText){"nan"};
    if (isinf(value))
        return value < 0 ? (NumberText){"-inf"} : (NumberText){"inf"};

    /* Written and read back in the caller's locale, whose decimal mark is then replaced. */
    char local[sizeof(NumberText) - 2];
    snprintf(local, sizeof local, "%.17g", value);
    /* 17 digits always read back. Fewer are worth trying for 0.10000000000000001 and its like. */
    if (strstr(local, "000") || strstr(local, "999")) {
        char shorter[sizeof local];
        snprintf(shorter, sizeof shorter, "%.15g", value);
        if (strtod(shorter, NULL) == value)
            memcpy(local, shorter, sizeof local);
    }
    NumberText result;
    const int whole = (int)strspn(local, "-0123456789");
    const char *rest = local + whole + strcspn(local + whole, "0123456789e");
    const char *mark = *rest == 'e' ? "" : ".";
    snprintf(result.text, sizeof result.text, "%.*s%s%s", whole, local, mark, *rest ? rest : "0");
    return result;
}

NumberText integer_text(Int128 value)
{
    /* By hand, since a live stream writes several for each frame. */
    char digits[20];
    size_t count = 0;
    for (uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value; rest || !count; rest /= 10)
        digits[count++] = (char)('0' + rest % 10);
    NumberText result = {"-"};
    for (char *to = result.text + (value < 0); count;)
        *to++ = digits[--count];
    return result;
}

#include "language/syntax.h"

#include "core/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define NO_BREAK_SPACE "\xc2\xa0"

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* The bytes of the letter that starts here, or 0. Beyond ASCII, letters are the two-byte characters
 * (Latin, Greek, Cyrillic), less Latin-1's signs. */
static size_t letter_length(const char *text)
{
    const unsigned char first = (unsigned char)text[0];
    if (first == '_' || ((first | 0x20) >= 'a' && (first | 0x20) <= 'z'))
        return 1;
    const bool two_bytes =
        first >= 0xc3 && first <= 0xdf && ((unsigned char)text[1] & 0xc0) == 0x80;
    return two_bytes && !string_starts_with(text, "×") && !string_starts_with(text, "÷") ? 2 : 0;
}

size_t name_length(const char *text)
{
    size_t length = letter_length(text);
    while (length && (is_digit(text[length]) || letter_length(text + length)))
        length += is_digit(text[length]) ? 1 : letter_length(text + length);
    return length;
}

static bool is_reserved_word(const char *text, size_t length)
{
    static const char *const words[] = {"True", "False", "None",  "and",   "or", "not",
                                        "if",   "else",  "for",   "in",    "is", "import",
                                        "from", "def",   "while", "return"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strlen(words[i]) == length && string_starts_with(text, words[i]))
            return true;
    }
    return false;
}

bool formula_is_name(const char *name)
{
    const size_t length = strlen(name);
    return length && name_length(name) == length && !is_reserved_word(name, length);
}

static void skip_blanks(Lexer *lexer)
{
    for (size_t skipped = 1; skipped; lexer->position += (uint32_t)skipped) {
        const char *at = lexer->source->text + lexer->position;
        if (*at == '#')
            skipped = strcspn(at, "\n");
        else if (string_starts_with(at, NO_BREAK_SPACE) || string_starts_with(at, "\\\n"))
            skipped = 2;
        else if (string_starts_with(at, "\\\r\n"))
            skipped = 3;
        else
            skipped = strspn(at, lexer->open_brackets ? " \t\r\f\n" : " \t\r\f");
    }
}

static size_t digits_length(const char *text)
{
    size_t length = 0;
    while (is_digit(text[length]) || (length && text[length] == '_' && is_digit(text[length + 1])))
        length++;
    return length;
}

/* The base of an integer that starts with 0x, 0o or 0b, or else 10. */
static int base_of(const char *text)
{
    switch (text[0] == '0' ? text[1] | 0x20 : 0) {
    case 'x': return 16;
    case 'o': return 8;
    case 'b': return 2;
    default: return 10;
    }
}

static size_t number_length(const char *text)
{
    if (base_of(text) != 10)
        return 1 + name_length(text + 1);
    size_t length = digits_length(text);
    if (text[length] == '.')
        length += 1 + digits_length(text + length + 1);
    if (text[length] == 'e' || text[length] == 'E') {
        const size_t digits_start =
            length + 1 + (text[length + 1] == '+' || text[length + 1] == '-');
        if (is_digit(text[digits_start]))
            length = digits_start + digits_length(text + digits_start);
    }
    return length + (text[length] == 'j' || text[length] == 'J');
}

/* False if the digits are not all of the base, or too many for a base other than 10. A decimal
 * integer that does not fit 64 bits becomes a float. */
static bool number_value(const char *digits, Literal *number)
{
    const int base = base_of(digits);
    const char *first = digits + (base == 10 ? 0 : 2);
    char *end;
    errno = 0;
    const unsigned long long integer = strtoull(first, &end, base);
    if (end > first && !*end && !errno) {
        *number = (Literal){integer > INT64_MAX ? DTYPE_UINT64 : DTYPE_INT64, (int64_t)integer,
                            (double)integer, 0};
        return true;
    }
    const double value = parse_double(digits, NULL);
    *number = strpbrk(digits, "jJ") ? (Literal){.dtype = DTYPE_COMPLEX128, .im = value}
                                    : (Literal){.dtype = DTYPE_FLOAT64, .re = value};
    return base == 10;
}

static Status read_number(const Lexer *lexer, Token *token)
{
    const char *at = lexer->source->text + token->span.start;
    const size_t length = number_length(at), attached = name_length(at + length);
    token->kind = TOKEN_NUMBER;
    token->span.end += (uint32_t)(length + attached);
    if (attached) {
        return FAIL_AT(lexer->source, token->span,
                       "this is not a number; to multiply, put * between the two");
    }
    SCOPED_TEXT digits = {0};
    for (size_t i = 0; i < length; i++)
        text_append_bytes(&digits, at + i, at[i] != '_');
    TRY(text_status(&digits));
    if (number_value(text_string(&digits), &token->number))
        return STATUS_OK;
    return FAIL_AT(lexer->source, token->span,
                   "this is not a number of up to 64 bits in base %d; check its digits",
                   base_of(at));
}

static Status read_string(const Lexer *lexer, Token *token)
{
    const char *at = lexer->source->text + token->span.start;
    const size_t length = strcspn(at + 1, (const char[]){*at, '\n', '\0'});
    if (at[length + 1] != *at)
        return FAIL_AT(lexer->source, token->span, "this quote is never closed");
    token->kind = TOKEN_STRING;
    token->span.end += (uint32_t)length + 2;
    return STATUS_OK;
}

static Status refuse_character(const Lexer *lexer, Span span)
{
    static const struct {
        const char *typed, *meant;
    } lookalikes[] = {{"−", "-"},  {"–", "-"},  {"×", "*"},  {"·", "*"}, {"÷", "/"},   {"²", "**2"},
                      {"≤", "<="}, {"≥", ">="}, {"≠", "!="}, {"!", "~"}, {"√", "sqrt"}};
    for (size_t i = 0; i < COUNT_OF(lookalikes); i++) {
        if (string_starts_with(lexer->source->text + span.start, lookalikes[i].typed))
            return FAIL_AT(lexer->source, span, "a formula cannot hold this character; type %s",
                           lookalikes[i].meant);
    }
    return FAIL_AT(lexer->source, span, "a formula cannot hold this character; remove it");
}

static Status read_symbol(Lexer *lexer, Token *token)
{
    static const char *const symbols[] = {"...", "**=", "//=", "<<=", ">>=", "**", "//", "<=", ">=",
                                          "==",  "!=",  "<<",  ">>",  "&&",  "||", "+=", "-=", "*=",
                                          "/=",  "%=",  "&=",  "|=",  "^=",  "@=", "+",  "-",  "*",
                                          "/",   "%",   "&",   "|",   "^",   "~",  "<",  ">",  "=",
                                          "(",   ")",   "[",   "]",   ",",   ":",  ".",  "@"};
    const char *at = lexer->source->text + token->span.start;
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        if (!string_starts_with(at, symbols[i]))
            continue;
        token->kind = TOKEN_SYMBOL;
        token->span.end += (uint32_t)strlen(symbols[i]);
        if (*at == '(' || *at == '[')
            lexer->open_brackets++;
        else if ((*at == ')' || *at == ']') && lexer->open_brackets)
            lexer->open_brackets--;
        return STATUS_OK;
    }
    return refuse_character(lexer, token->span);
}

Status lexer_next(Lexer *lexer, Token *token)
{
    skip_blanks(lexer);
    const char *at = lexer->source->text + lexer->position;
    *token = (Token){.kind = TOKEN_END, .span = {lexer->position, lexer->position}};
    if (*at == '\n' || *at == ';') {
        token->kind = TOKEN_NEWLINE;
        token->span.end++;
    } else if (name_length(at)) {
        token->kind = is_reserved_word(at, name_length(at)) ? TOKEN_RESERVED : TOKEN_NAME;
        token->span.end += (uint32_t)name_length(at);
    } else if (is_digit(*at) || (*at == '.' && is_digit(at[1]))) {
        TRY(read_number(lexer, token));
    } else if (*at == '\'' || *at == '"') {
        TRY(read_string(lexer, token));
    } else if (*at) {
        TRY(read_symbol(lexer, token));
    }
    lexer->position = token->span.end;
    return STATUS_OK;
}

/* Cuts a formula into tokens as Python would, except that indentation means nothing. */
#ifndef OFFLOAD_LANGUAGE_LEXER_H
#define OFFLOAD_LANGUAGE_LEXER_H

#include "language/syntax.h"

typedef enum {
    TOKEN_END,
    TOKEN_NEWLINE, /* or a semicolon; never inside brackets */
    TOKEN_NAME,
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_SYMBOL,
} TokenKind;

typedef struct {
    TokenKind kind;
    Span span;
    Literal number;
} Token;

/* Set `formula` and zero the rest to start. A copy can look ahead. */
typedef struct {
    const Formula *formula;
    uint32_t position;
    int open_brackets;
} Lexer;

Status lexer_next(Lexer *lexer, Token *token);

/* The length of the name that starts here, or 0. */
size_t name_length(const char *text);
/* Python's keywords and constants, which nothing can be named. */
bool is_reserved_word(const char *text, size_t length);

#endif

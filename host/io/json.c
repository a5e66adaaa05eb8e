#include "io/json.h"

#include "io/number_text.h"

#include <math.h>
#include <string.h>

JsonWriter json_into_text(Text *text)
{
    return (JsonWriter){.sink = text_write, .context = text};
}

void json_flush(JsonWriter *json)
{
    json->failed = json->failed || !json->sink(json->buffer, json->length, json->context);
    json->length = 0;
}

static void put(JsonWriter *json, char byte)
{
    if (json->length == sizeof json->buffer)
        json_flush(json);
    json->buffer[json->length++] = byte;
}

static inline void put_bytes(JsonWriter *json, const char *bytes, size_t length)
{
    if (length > sizeof json->buffer - json->length) {
        while (length--)
            put(json, *bytes++);
        return;
    }
    memcpy(json->buffer + json->length, bytes, length);
    json->length += length;
}

static inline void put_all(JsonWriter *json, const char *bytes)
{
    put_bytes(json, bytes, strlen(bytes));
}

static inline void put_value(JsonWriter *json, const char *text)
{
    if (json->follows_value)
        put_all(json, ", ");
    put_all(json, text);
    json->follows_value = true;
}

void json_open(JsonWriter *json, char bracket)
{
    put_value(json, (char[]){bracket, '\0'});
    json->follows_value = false;
}

void json_close(JsonWriter *json, char bracket)
{
    put(json, bracket);
    json->follows_value = true;
}

JsonWriter *json_key(JsonWriter *json, const char *key)
{
    json_put_string(json, key);
    put_all(json, ": ");
    json->follows_value = false;
    return json;
}

void json_put_string(JsonWriter *json, const char *string)
{
    if (!string) {
        put_value(json, "null");
        return;
    }
    put_value(json, "\"");
    size_t plain = 0; /* all of nearly every string, so it goes in one piece */
    while (string[plain] >= ' ' && string[plain] <= '~' && string[plain] != '"' &&
           string[plain] != '\\')
        plain++;
    put_bytes(json, string, plain);
    for (const unsigned char *at = (const unsigned char *)string + plain; *at;) {
        const int length = utf8_length((const char *)at);
        if (length == 0) {
            put_all(json, "\\ufffd");
        } else if (*at == '\n') {
            put_all(json, "\\n");
        } else if (*at < ' ' || *at == 0x7f || (*at == 0xc2 && at[1] < 0xa0)) {
            put_all(json, "\\u00"); /* a control character, whose last byte is its number */
            put(json, "0123456789abcdef"[at[length - 1] / 16]);
            put(json, "0123456789abcdef"[at[length - 1] % 16]);
        } else {
            if (*at == '"' || *at == '\\')
                put(json, '\\');
            for (int i = 0; i < length; i++)
                put(json, (char)at[i]);
        }
        at += length ? length : 1;
    }
    put(json, '"');
}

void json_put_bool(JsonWriter *json, bool value)
{
    put_value(json, value ? "true" : "false");
}

void json_put_integer(JsonWriter *json, Int128 value)
{
    put_value(json, integer_text(value).text);
}

void json_put_real(JsonWriter *json, double value)
{
    if (isfinite(value))
        put_value(json, real_text(value).text);
    else
        json_put_string(json, real_text(value).text);
}

bool json_finish(JsonWriter *json)
{
    put(json, '\n');
    json_flush(json);
    return !json->failed;
}

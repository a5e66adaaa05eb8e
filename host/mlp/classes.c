#include "mlp/classes.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

static size_t number_of(const Classes *classes, const char *spelling)
{
    const json_t *number = json_object_get(classes->numbers, spelling);
    return number ? (size_t)json_integer_value(number) : NO_CLASS;
}

static Status set_number(Classes *classes, const char *spelling, size_t number)
{
    if (!classes->numbers && !(classes->numbers = json_object()))
        return FAIL_NO_MEMORY();
    if (json_object_set_new_nocheck(classes->numbers, spelling, json_integer((json_int_t)number)))
        return FAIL_NO_MEMORY();
    return STATUS_OK;
}

/* The caller frees it. NULL if memory runs out. */
static char *composed(const char *name)
{
    return (char *)utf8proc_NFC((const utf8proc_uint8_t *)name);
}

Status classes_find(Classes *classes, const char *name, size_t *number)
{
    if ((*number = number_of(classes, name)) != NO_CLASS)
        return STATUS_OK;
    char *normal = composed(name);
    if (!normal)
        return FAIL_NO_MEMORY();
    *number = number_of(classes, normal);
    free(normal);
    return *number == NO_CLASS ? STATUS_OK : set_number(classes, name, *number);
}

/* A stored model may have two spellings as two classes, and each then keeps its own. */
Status classes_add(Classes *classes, const char *name)
{
    const size_t number = classes->names.count;
    TRY(names_add(&classes->names, name));
    TRY(set_number(classes, name, number));
    char *normal = composed(name);
    if (!normal)
        return FAIL_NO_MEMORY();
    const Status status =
        number_of(classes, normal) == NO_CLASS ? set_number(classes, normal, number) : STATUS_OK;
    free(normal);
    return status;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

Status classes_sort(Classes *classes, int32_t *labels, uint64_t count, Names *sorted)
{
    Names *names = &classes->names;
    int32_t *places = calloc(names->count, sizeof *places);
    if (!places)
        return FAIL_NO_MEMORY();
    qsort((void *)names->items, names->count, sizeof *names->items, compare_names);
    for (size_t i = 0; i < names->count; i++)
        places[number_of(classes, names->items[i])] = (int32_t)i;
    for (uint64_t row = 0; row < count; row++)
        labels[row] = places[labels[row]];
    free(places);
    *sorted = *names;
    *names = (Names){0};
    return STATUS_OK;
}

void classes_free(Classes *classes)
{
    names_free(&classes->names);
    json_decref(classes->numbers);
    classes->numbers = NULL;
}

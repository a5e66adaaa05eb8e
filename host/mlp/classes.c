#include "mlp/classes.h"

#include <jansson.h>
#include <stdlib.h>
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
static char *normal_form(const char *name)
{
    if (equal_in_any_case(name, "true") || equal_in_any_case(name, "false"))
        name = equal_in_any_case(name, "true") ? "True" : "False";
    return (char *)utf8proc_NFC((const utf8proc_uint8_t *)name);
}

Status classes_find(Classes *classes, const char *name, size_t *number)
{
    if ((*number = number_of(classes, name)) != NO_CLASS)
        return STATUS_OK;
    SCOPED_MEMORY char *normal = normal_form(name);
    if (!normal)
        return FAIL_NO_MEMORY();
    *number = number_of(classes, normal);
    return *number == NO_CLASS ? STATUS_OK : set_number(classes, name, *number);
}

/* A stored model may have two spellings as two classes, and each then keeps its own. */
Status classes_add(Classes *classes, const char *name)
{
    const size_t number = classes->names.count;
    TRY(names_add(&classes->names, name));
    TRY(set_number(classes, name, number));
    SCOPED_MEMORY char *normal = normal_form(name);
    if (!normal)
        return FAIL_NO_MEMORY();
    return number_of(classes, normal) == NO_CLASS ? set_number(classes, normal, number) : STATUS_OK;
}

Status classes_sort(Classes *classes, int32_t *labels, uint64_t count, Names *sorted)
{
    Names *names = &classes->names;
    SCOPED_MEMORY int32_t *places = NULL;
    TRY(ALLOCATE(places, names->count));
    qsort((void *)names->items, names->count, sizeof *names->items, ascending_string);
    for (size_t i = 0; i < names->count; i++)
        places[number_of(classes, names->items[i])] = (int32_t)i;
    for (uint64_t row = 0; row < count; row++)
        labels[row] = labels[row] == NO_LABEL ? NO_LABEL : places[labels[row]];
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

#include "events/json_parts.h"

#include "core/base.h"
#include "io/number_text.h"

#include <sys/mman.h>
#include <unistd.h>

void json_device_fields(JsonWriter *json, const offload_device_info *device)
{
    json_put_string(json_key(json, "id"), device->id);
    json_put_string(json_key(json, "kind"), device->kind);
    json_put_string(json_key(json, "name"), device->name);
    json_put_bool(json_key(json, "emulated"), device->emulated);
    if (device->simulated)
        json_put_bool(json_key(json, "simulated"), true);
}

void json_device_member(JsonWriter *json, const offload_device_info *device)
{
    json_open(json_key(json, "device"), '{');
    json_device_fields(json, device);
    json_close(json, '}');
}

void json_shape_member(JsonWriter *json, int rank, const int64_t *shape)
{
    json_open(json_key(json, "shape"), '[');
    for (int axis = 0; axis < rank; axis++)
        json_put_integer(json, shape[axis]);
    json_close(json, ']');
}

static void write_element(JsonWriter *json, DType dtype, const void *element)
{
    if (dtype == DTYPE_BOOL) {
        json_put_bool(json, element_part(dtype, element, 0) != 0);
    } else if (dtype_is_integer(dtype)) {
        json_put_integer(json, element_integer(dtype, element));
    } else if (dtype_is_complex(dtype)) {
        json_open(json, '{');
        json_put_real(json_key(json, "re"), element_part(dtype, element, 0));
        json_put_real(json_key(json, "im"), element_part(dtype, element, 1));
        json_close(json, '}');
    } else {
        json_put_real(json, element_part(dtype, element, 0));
    }
}

typedef struct {
    const offload_value *value;
    const char *next, *resident_from;
} ArrayWalk;

/* Keeps a mapped array from becoming resident all at once. Its file still holds the pages. */
static void drop_pages_behind(ArrayWalk *walk)
{
    if (!walk->value->mapped || (size_t)(walk->next - walk->resident_from) < MIB)
        return;
    const uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    const char *first = walk->resident_from - (uintptr_t)walk->resident_from % page;
    madvise((void *)first, (size_t)(walk->next - first), MADV_DONTNEED);
    walk->resident_from = walk->next;
}

static void write_array(JsonWriter *json, ArrayWalk *walk, int axis)
{
    const offload_array *form = &walk->value->form;
    if (axis == form->rank) {
        write_element(json, (DType)form->dtype, walk->next);
        walk->next += dtype_size((DType)form->dtype);
        drop_pages_behind(walk);
        return;
    }
    json_open(json, '[');
    for (int64_t i = 0; i < form->shape[axis] && !json->failed; i++)
        write_array(json, walk, axis + 1);
    json_close(json, ']');
}

void json_value(JsonWriter *json, const offload_value *value)
{
    ArrayWalk walk = {value, value->data, value->data};
    write_array(json, &walk, 0);
}

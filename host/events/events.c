/* Reads events by their tables. */
#include "events/fields.h"

#include "backend/kinds.h"
#include "io/number_text.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* What a table's members are of. */
typedef struct {
    const offload_event *event;
    const void *owner;
} Source;

static const void *address_of(Source source, Member member)
{
    return (const char *)(member.of_event ? (const void *)source.event : source.owner) +
           member.offset;
}

static const void *pointer_at(Source source, Member member)
{
    const void *pointer;
    memcpy((void *)&pointer, address_of(source, member), sizeof pointer);
    return pointer;
}

static int64_t integer_at(Source source, Member member)
{
    const void *at = address_of(source, member);
    return member.type == MEMBER_BOOL  ? *(const bool *)at
           : member.type == MEMBER_INT ? *(const int *)at
                                       : *(const int64_t *)at;
}

static double real_at(Source source, Member member)
{
    return *(const double *)address_of(source, member);
}

static bool is_set(Source source, Member member)
{
    if (member.type <= MEMBER_INT64)
        return integer_at(source, member) != 0;
    return member.type == MEMBER_REAL ? !isnan(real_at(source, member))
                                      : pointer_at(source, member) != NULL;
}

static bool is_present(Source source, const Field *field)
{
    return (!field->optional || is_set(source, field->member)) &&
           (!field->when.type || is_set(source, field->when)) &&
           (!field->unless.type || !is_set(source, field->unless)) &&
           (!field->several.type || integer_at(source, field->several) > 1);
}

static bool is_end(const Field *field)
{
    return !field->member.type && !field->write;
}

static Source struct_at(Source source, Member member)
{
    return (Source){source.event, member.type == MEMBER_STRUCT ? address_of(source, member)
                                                               : pointer_at(source, member)};
}

static Source content_of(const offload_event *event, const EventTable *table)
{
    const Source whole = {event, event};
    return table->content.type ? struct_at(whole, table->content) : whole;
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

void json_put_value(JsonWriter *json, const offload_value *value)
{
    ArrayWalk walk = {value, value->data, value->data};
    write_array(json, &walk, 0);
}

static void write_fields(JsonWriter *json, const Field *fields, Source source);

void json_put_object(JsonWriter *json, const Field *fields, const void *owner)
{
    json_open(json, '{');
    write_fields(json, fields, (Source){.owner = owner});
    json_close(json, '}');
}

static void write_list(JsonWriter *json, const Field *field, Source source)
{
    json_open(json, '[');
    for (int64_t i = 0; i < integer_at(source, field->count); i++) {
        if (field->member.type == MEMBER_SHAPE) {
            json_put_integer(json, ((const int64_t *)address_of(source, field->member))[i]);
            continue;
        }
        const void *item = ((const void *const *)pointer_at(source, field->member))[i];
        if (field->fields)
            json_put_object(json, field->fields, item);
        else
            json_put_string(json, item);
    }
    json_close(json, ']');
}

static void write_value(JsonWriter *json, const Field *field, Source source)
{
    const Member member = field->member;
    if (field->write)
        field->write(json, source.owner);
    else if (member.type == MEMBER_BOOL)
        json_put_bool(json, integer_at(source, member));
    else if (member.type <= MEMBER_INT64)
        json_put_integer(json, integer_at(source, member));
    else if (member.type == MEMBER_BYTES && real_at(source, member) < 0x1p63)
        json_put_integer(json, (int64_t)real_at(source, member));
    else if (member.type <= MEMBER_BYTES)
        json_put_real(json, real_at(source, member));
    else if (member.type == MEMBER_TEXT)
        json_put_string(json, pointer_at(source, member));
    else if (field->count.type)
        write_list(json, field, source);
    else if (field->name)
        json_put_object(json, field->fields, struct_at(source, member).owner);
    else
        write_fields(json, field->fields, struct_at(source, member));
}

static void write_fields(JsonWriter *json, const Field *fields, Source source)
{
    for (const Field *field = fields; !is_end(field); field++) {
        if (is_present(source, field))
            write_value(field->name ? json_key(json, field->name) : json, field, source);
    }
}

/* Whether it has every struct and list that its table needs. */
static bool is_complete(const EventTable *table, Source source)
{
    for (const Field *field = table->fields; source.owner && !is_end(field); field++) {
        const MemberType type = field->member.type;
        if ((type == MEMBER_POINTER || (type == MEMBER_LIST && is_set(source, field->count))) &&
            is_present(source, field) && !is_set(source, field->member))
            return false;
    }
    return source.owner;
}

Status event_write_json(const offload_event *event, offload_writer *writer, void *context)
{
    const EventTable *table = event_table(event->kind);
    if (!table || !is_complete(table, content_of(event, table)))
        return FAIL(STATUS_INVALID,
                    "the event is of no known kind, or lacks the member for its kind");
    JsonWriter json;
    memset(&json, 0, offsetof(JsonWriter, buffer)); /* clearing that too would slow a stream */
    json.sink = writer;
    json.context = context;
    json_open(&json, '{');
    json_put_string(json_key(&json, "event"), table->name);
    write_fields(&json, table->fields, content_of(event, table));
    json_close(&json, '}');
    return json_finish(&json) ? STATUS_OK : FAIL(STATUS_FAILED, "the writer refused the event");
}

/* The first number or text of that name, in the structs too; or no member. A struct's name stands
 * for its first field. Leaves `source` at its owner. */
static Member find_member(const Field *fields, const char *name, Source *source)
{
    for (const Field *field = fields; !is_end(field); field++) {
        if (field->count.type || !is_present(*source, field))
            continue;
        const bool named = field->name && strcmp(field->name, name) == 0;
        if (named && !field->fields)
            return field->member;
        Source inner = field->fields ? struct_at(*source, field->member) : (Source){0};
        const Member found =
            inner.owner ? find_member(field->fields, named ? field->fields->name : name, &inner)
                        : (Member){0};
        if (found.type) {
            *source = inner;
            return found;
        }
    }
    return (Member){0};
}

offload_cell event_cell(const offload_event *event, const char *name, bool *is_count)
{
    const EventTable *table = event_table(event->kind);
    Source source = content_of(event, table);
    const Member member = find_member(table->fields, name, &source);
    offload_cell cell = {name, NULL, NAN};
    *is_count = member.type == MEMBER_INT || member.type == MEMBER_INT64;
    if (member.type == MEMBER_TEXT)
        cell.text = pointer_at(source, member);
    else if (member.type == MEMBER_BOOL)
        cell.text = is_set(source, member) ? "true" : "false";
    else if (member.type)
        cell.number = *is_count ? (double)integer_at(source, member) : real_at(source, member);
    return cell;
}

offload_device_info kept_device_info(const KeptDevice *device)
{
    return (offload_device_info){.id = device->id,
                                 .kind = device->kind,
                                 .name = device->name,
                                 .emulated = device->emulated,
                                 .available = true,
                                 .simulated = is_simulator(device->id)};
}

/* The form of the tables in fields.c, which say what each event has. */
#ifndef OFFLOAD_EVENTS_FIELDS_H
#define OFFLOAD_EVENTS_FIELDS_H

#include "events/events.h"

/* In order: whole numbers, reals, the rest. */
typedef enum {
    MEMBER_NONE,
    MEMBER_BOOL,
    MEMBER_INT,
    MEMBER_INT64,
    MEMBER_REAL,
    MEMBER_BYTES, /* a double that is written whole, unless it is beyond an integer */
    MEMBER_TEXT,
    MEMBER_STRUCT,
    MEMBER_POINTER, /* to a struct */
    MEMBER_SHAPE,
    MEMBER_LIST, /* of pointers to structs, or without `fields` to text */
} MemberType;

typedef struct {
    MemberType type;
    size_t offset;
    bool of_event; /* rather than of the table's own struct */
} Member;

typedef struct Field Field;
struct Field {
    const char *name; /* NULL for a struct whose fields go among those around it */
    Member member;
    Member count;        /* of a shape or a list */
    const Field *fields; /* of the struct, or of each in the list */
    /* In place of a member: writes the value from the table's struct; or, if there is no name, any
     * number of keys and values. */
    void (*write)(JsonWriter *json, const void *owner);

    /* When it is present. A member is set unless it is false, 0, NULL, or a real that is NaN. */
    bool optional; /* if its own member is set */
    Member when, unless;
    Member several; /* if this is above 1 */
};

typedef struct {
    const char *name;
    const Field *fields; /* they end with {0} */
    Member content;      /* the event's pointer to the struct that they are of, if any */
} EventTable;

/* NULL for an unknown kind. */
const EventTable *event_table(offload_event_kind kind);

/* From a table with no member of the event. */
void json_put_object(JsonWriter *json, const Field *fields, const void *owner);
/* A number, or nested lists of them. */
void json_put_value(JsonWriter *json, const offload_value *value);

#endif

/* The names that a formula has assigned, in a hash table with linear probing. */
#include "language/call.h"

#include <stdlib.h>

/* The slot that has the name's place in `names`, counted from 1, or else an empty one. */
static size_t *slot_of(const Resolver *resolver, const char *name)
{
    uint64_t hash = 0;
    for (const char *letter = name; *letter; letter++)
        hash = (hash + (unsigned char)*letter) * 0x9e3779b97f4a7c15u;
    for (hash >>= 32;; hash++) {
        size_t *slot = &resolver->slots[hash % resolver->slot_count];
        if (!*slot || strcmp(resolver->names.items[*slot - 1].expr->name, name) == 0)
            return slot;
    }
}

Term *names_find(const Resolver *resolver, const char *name)
{
    const size_t place = resolver->slots ? *slot_of(resolver, name) : 0;
    return place ? &resolver->names.items[place - 1] : NULL;
}

static bool make_room(Resolver *resolver)
{
    if (2 * resolver->names.count < resolver->slot_count)
        return true;
    const size_t count = max_u64(4 * resolver->slot_count, 32);
    size_t *slots = calloc(count, sizeof *slots);
    if (!slots)
        return false;
    free(resolver->slots);
    resolver->slots = slots;
    resolver->slot_count = count;
    for (size_t i = 0; i < resolver->names.count; i++)
        *slot_of(resolver, resolver->names.items[i].expr->name) = i + 1;
    return true;
}

void names_set(Resolver *resolver, Term term)
{
    const size_t place = resolver->slots ? *slot_of(resolver, term.expr->name) : 0;
    if (place)
        resolver->names.items[place - 1] = term;
    else if (make_room(resolver) && LIST_PUSH(resolver->names, term))
        *slot_of(resolver, term.expr->name) = resolver->names.count;
    else
        graph_fail_no_memory(resolver->graph);
}

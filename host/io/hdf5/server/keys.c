/* Finds the dataset that a key names, or the one that is meant without a key. */

#include "io/hdf5/server/server.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_LISTED = 30, LONGEST_LISTING = 1200, MOST_LINKS = 2000, MOST_DEFAULTS = 8 };

/* The datasets below a group. libhdf5 enters each group once, and follows only hard links. */
typedef struct {
    const char *group; /* empty for the root */
    bool is_matlab;
    Names entries; /* keys, with shapes */
    size_t length;
    size_t links;
    bool is_cut;
    Suggestion suggestion; /* for a missing name, which a cut listing may leave out */
    char likeliest[MAX_KEY];
    size_t candidates; /* for a file's only array: not aliases, or coordinates */
    Text candidate;
    Text leaf; /* the last group that is a MATLAB variable, with a slash */
} Listing;

static void listing_free(Listing *listing)
{
    names_free(&listing->entries);
    text_free(&listing->candidate);
    text_free(&listing->leaf);
}

static void replace_all(char *text, char old, char new)
{
    for (; text && (text = strchr(text, old)); text++)
        *text = new;
}

static void append_details(Text *entry, hid_t object, bool is_matlab)
{
    const AttributeText class = is_matlab ? unread_matlab_class(object) : (AttributeText){""};
    Shape shape;
    if (*class.text || (is_matlab && has_attribute(object, "MATLAB_empty"))) {
        text_printf(entry, " (%.40s)", *class.text ? class.text : "empty");
    } else if (shape_of(object, "", &shape) == STATUS_OK) {
        const Shape stored = shape;
        for (int axis = 0; is_matlab && axis < shape.rank; axis++)
            shape.dims[axis] = stored.dims[shape.rank - 1 - axis];
        text_printf(entry, " %s", shape_text(&shape).text);
    }
}

static void offer_name(Listing *listing, const char *name)
{
    if (!listing->suggestion.typed)
        return;
    suggestion_offer(&listing->suggestion, name);
    if (listing->suggestion.best == name) {
        snprintf(listing->likeliest, sizeof listing->likeliest, "%s", name);
        listing->suggestion.best = listing->likeliest;
    }
}

static herr_t list_link(hid_t group, const char *name, const H5L_type_t *type, void *context)
{
    Listing *listing = context;
    if ((listing->is_matlab && *name == '#') ||
        (listing->leaf.length && string_starts_with(name, listing->leaf.data)))
        return 0; /* MATLAB's own */
    offer_name(listing, name);
    listing->is_cut = ++listing->links > MOST_LINKS || listing->entries.count == MOST_LISTED ||
                      listing->length > LONGEST_LISTING;
    if (listing->is_cut)
        return listing->links > MOST_LINKS;
    limit_work(0, 0);
    SCOPED_ID object = h5.H5Oopen(group, name, H5P_DEFAULT);
    const bool is_newer = object < 0 && hdf5_cause().is_newer_format;
    const H5I_type_t kind = object < 0 ? H5I_BADID : h5.H5Iget_type(object);
    if (kind == H5I_GROUP && listing->is_matlab && *unread_matlab_class(object).text) {
        text_clear(&listing->leaf);
        text_printf(&listing->leaf, "%s/", name);
    } else if (kind == H5I_DATATYPE || (kind == H5I_GROUP && *type == H5L_TYPE_HARD) ||
               (kind == H5I_DATASET && is_bare_dimension(object))) {
        return 0;
    }

    SCOPED_TEXT entry = {0};
    text_printf(&entry, "%s/%s", listing->group, name);
    const bool is_coordinate = strcmp(attribute_text(object, "CLASS").text, "DIMENSION_SCALE") == 0;
    if (*type != H5L_TYPE_SOFT && !is_coordinate && listing->candidates++ == 0)
        text_append(&listing->candidate, text_string(&entry));
    if (listing->is_matlab)
        replace_all(entry.data, '/', '.');
    if (object < 0)
        text_append(&entry, is_newer ? " (in a newer format)" : " (unreadable)");
    else if (kind == H5I_GROUP && !listing->is_matlab)
        text_append(&entry, " (a link to a group)");
    else
        append_details(&entry, object, listing->is_matlab);
    listing->length += entry.length;
    return entry.failed ||
                   names_add(&listing->entries, entry.data + listing->is_matlab) != STATUS_OK
               ? -1
               : 0;
}

static Status list(hid_t file, const char *path, Listing *listing)
{
    SCOPED_ID group = h5.H5Oopen(file, *listing->group ? listing->group : "/", H5P_DEFAULT);
    if (group < 0 || h5.visit_links(group, H5_INDEX_NAME, H5_ITER_NATIVE, list_link, listing) < 0)
        return refuse_corrupt(path);
    if (listing->entries.count)
        qsort(listing->entries.items, listing->entries.count, sizeof(char *), ascending_string);
    return STATUS_OK;
}

static void append_listing(const Listing *listing)
{
    for (size_t i = 0; i < listing->entries.count; i++)
        error_append("%s%.300s", i ? ", " : "", listing->entries.items[i]);
    if (listing->is_cut)
        error_append(listing->entries.count ? " and more" : "too deep to list");
    else if (!listing->entries.count)
        error_append("none");
}

/* `key` is a group if `is_group`, and otherwise is missing from `group`. */
static Status refuse_key(const Dataset *dataset, const char *path, const char *key,
                         const char *group, bool is_group)
{
    const bool is_matlab = dataset->description.is_matlab;
    SCOPED(listing_free) Listing listing = {group, .is_matlab = is_matlab};
    if (!is_group)
        listing.suggestion.typed = strrchr(dataset->key.data, '/') + 1;
    TRY(list(dataset->file, path, &listing));
    if (is_group)
        error_set(STATUS_INVALID, "%s:%s is a %s, not an array; the keys in it are ", path, key,
                  is_matlab ? "struct" : "group");
    else
        error_set(STATUS_INVALID, "%s has no array \"%s\"; its keys%s%s are ", path, key,
                  *group ? " in " : "", group + (is_matlab && *group));
    append_listing(&listing);
    if (listing.is_cut && listing.suggestion.best)
        error_append("; did you mean %s/%s?", group, listing.likeliest);
    return STATUS_INVALID;
}

/* Explains why a link that exists leads to no object. */
static Status refuse_link(hid_t file, const char *path, const char *link)
{
    SCOPED_TEXT name = {0};
    text_printf(&name, "%s:%s", path, link);
    const Status corrupt = refuse_corrupt(text_string(&name));
    const bool is_newer = hdf5_cause().is_newer_format;
    char target[2 * PATH_MAX] = "";
    if (is_newer || h5.H5Lget_val(file, link, target, sizeof target - 3, H5P_DEFAULT) < 0)
        return corrupt;
    if (*target)
        return FAIL(STATUS_INVALID, "%s is a link to %s, which is missing or leads back to it",
                    text_string(&name), target);
    /* An external link has a zero byte, its file and its object. */
    const char *other = target + 1;
    return FAIL(STATUS_INVALID,
                "%s is a link to %s:%s, which is missing or unreadable; put that file beside %s",
                text_string(&name), other, other + strlen(other) + 1, path);
}

static Status check_object(const Dataset *dataset, const char *path, const char *key, hid_t object)
{
    const AttributeText class =
        dataset->description.is_matlab ? unread_matlab_class(object) : (AttributeText){""};
    if (*class.text)
        return FAIL(STATUS_INVALID,
                    "%s:%s is a MATLAB %s array, and only numeric and logical arrays are read; %s",
                    path, key, class.text,
                    strcmp(class.text, "sparse") == 0
                        ? "save full() of it"
                        : "save its numbers as a variable of their own");
    if (h5.H5Iget_type(object) == H5I_DATASET && is_bare_dimension(object))
        return FAIL(STATUS_INVALID, "%s:%s is a NetCDF dimension, which has a length but no values",
                    path, key);
    return STATUS_OK;
}

/* NetCDF renames a variable that has the name of a dimension, and is not its coordinate. */
static Status prefer_netcdf_variable(hid_t file, Text *key, size_t name_length)
{
    const size_t group_length = key->length - name_length;
    SCOPED_TEXT renamed = {0};
    text_printf(&renamed, "%.*s_nc4_non_coord_%s", (int)group_length, key->data,
                key->data + group_length);
    TRY(text_status(&renamed));
    if (h5.H5Lexists(file, renamed.data, H5P_DEFAULT) > 0) {
        text_clear(key);
        text_append(key, renamed.data);
    }
    return text_status(key);
}

/* Follows the key a link at a time, so as to tell where it goes wrong. */
static Status follow_key(Dataset *dataset, const char *path, const char *key)
{
    const char *separators = dataset->description.is_matlab ? "/." : "/";
    Text *found = &dataset->key;
    SCOPED_TEXT group = {0};
    H5I_type_t kind = H5I_GROUP;
    for (const char *rest = key; *(rest += strspn(rest, separators));) {
        const size_t length = strcspn(rest, separators);
        text_printf(found, "/%.*s", (int)length, rest);
        TRY(text_status(found));
        rest += length;
        if (kind == H5I_GROUP && !*rest)
            TRY(prefer_netcdf_variable(dataset->file, found, length));
        const htri_t exists =
            kind == H5I_GROUP ? h5.H5Lexists(dataset->file, found->data, H5P_DEFAULT) : 0;
        if (exists <= 0)
            return exists ? refuse_corrupt(path)
                          : refuse_key(dataset, path, key, text_string(&group), false);
        SCOPED_ID object = h5.H5Oopen(dataset->file, found->data, H5P_DEFAULT);
        if (object < 0)
            return refuse_link(dataset->file, path, found->data);
        TRY(check_object(dataset, path, found->data + dataset->description.is_matlab, object));
        kind = h5.H5Iget_type(object);
        if (kind == H5I_GROUP) {
            text_clear(&group);
            text_append(&group, found->data);
        }
    }
    return kind == H5I_DATASET
               ? STATUS_OK
               : refuse_key(dataset, path, key, text_string(&group), kind == H5I_GROUP);
}

/* NeXus names a default group in each group, down to one that names its signal. */
static bool find_nexus_signal(hid_t file, Text *key)
{
    for (int depth = 0; depth < MOST_DEFAULTS; depth++) {
        SCOPED_ID group = h5.H5Oopen(file, key->length ? key->data : "/", H5P_DEFAULT);
        const AttributeText signal = attribute_text(group, "signal");
        const AttributeText next = *signal.text ? signal : attribute_text(group, "default");
        if (!*next.text)
            break;
        if (*next.text == '/')
            text_clear(key);
        text_printf(key, "/%s", next.text + (*next.text == '/'));
        if (*signal.text)
            return true;
    }
    return false;
}

Status find_dataset(Dataset *dataset, const char *path, const char *key)
{
    if (*key)
        return follow_key(dataset, path, key);
    SCOPED_TEXT signal = {0};
    if (find_nexus_signal(dataset->file, &signal))
        return follow_key(dataset, path, text_string(&signal));
    SCOPED(listing_free) Listing listing = {"", .is_matlab = dataset->description.is_matlab};
    TRY(list(dataset->file, path, &listing));
    if (listing.candidates == 1 && !listing.is_cut)
        return follow_key(dataset, path, text_string(&listing.candidate));
    if (!listing.entries.count && !listing.is_cut)
        return FAIL(STATUS_INVALID, "%s holds no arrays", path);
    error_set(STATUS_INVALID, "%s holds several arrays: ", path);
    append_listing(&listing);
    error_append("; pick one with key = \"KEY\", or as %s:KEY", path);
    return STATUS_INVALID;
}

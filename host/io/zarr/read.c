/* Finds the array that a key names in a store, or else says which there are. */
#include "io/formats.h"
#include "io/zarr/zarr.h"

enum { MOST_ARRAYS_LISTED = 20, MOST_FOLDERS_SEARCHED = 10000, DEEPEST_SEARCH = 16 };

typedef struct {
    const ByteSource *source;
    size_t root_length; /* of the store's path, with its slash */
    size_t folder_count, array_count;
    bool is_cut_short;
    Text first, listing; /* the first array's folder, and the keys and shapes of all */
} Search;

static void search_free(Search *search)
{
    text_free(&search->first);
    text_free(&search->listing);
}

static Status note_array(Search *search, const char *folder, const ZarrNode *node)
{
    enum { LONGEST_KEY_LISTED = 120, LONGEST_LISTING = 1000 };
    if (search->array_count == MOST_ARRAYS_LISTED || search->listing.length > LONGEST_LISTING) {
        search->is_cut_short = true;
        return STATUS_OK;
    }
    text_append(search->array_count ? &search->listing : &search->first,
                search->array_count ? ", " : folder);
    search->array_count++;
    const char *key = folder + search->root_length;
    text_append_bytes(&search->listing, key, min_u64(strlen(key) - 1, LONGEST_KEY_LISTED));
    Shape shape;
    if (zarr_parse_shape(json_object_get(node->metadata, "shape"), &shape))
        text_printf(&search->listing, " %s", shape_text(&shape).text);
    TRY(text_status(&search->first));
    return text_status(&search->listing);
}

static bool could_be_member(const char *name)
{
    return strcmp(name, ".") != 0 && strcmp(name, "..") != 0;
}

/* The limits also end a loop of links. */
static Status search_group(Search *search, const char *group, int depth)
{
    SCOPED(names_free) Names names = {0};
    TRY(zarr_list_folder(group, could_be_member, &names));
    SCOPED_TEXT folder = {0};
    for (size_t i = 0; i < names.count; i++) {
        search->is_cut_short |=
            depth == DEEPEST_SEARCH || ++search->folder_count > MOST_FOLDERS_SEARCHED;
        if (search->is_cut_short)
            break;
        TRY(poll_caller(search->source->poll));
        text_clear(&folder);
        text_printf(&folder, "%s%s/", group, names.items[i]);
        TRY(text_status(&folder));
        SCOPED(zarr_node_close) ZarrNode node = {0};
        TRY(zarr_node_open(folder.data, &node));
        if (node.kind == NODE_ARRAY)
            TRY(note_array(search, folder.data, &node));
        else if (node.kind == NODE_GROUP)
            TRY(search_group(search, folder.data, depth + 1));
    }
    return STATUS_OK;
}

static const char *listing_end(const Search *search)
{
    return search->is_cut_short ? " and maybe more" : "";
}

static Status refuse_folder(const Search *search, const char *folder)
{
    return FAIL(STATUS_INVALID,
                "%s is a folder, and not a Zarr store, which has zarr.json, .zarray or .zgroup; "
                "name a file in it, or read its files as one array, as in 'stack:%s*.tif'",
                search->source->name, folder);
}

/* Lists the arrays of the nearest group on the key's path. */
static Status refuse_key(Search *search, Text *folder, const char *key)
{
    const char *name = search->source->name;
    while (folder->length > search->root_length) {
        do
            folder->data[--folder->length] = '\0';
        while (folder->data[folder->length - 1] != '/');
        SCOPED(zarr_node_close) ZarrNode node = {0};
        TRY(zarr_node_open(folder->data, &node));
        if (node.kind == NODE_ARRAY && folder->length == search->root_length)
            return FAIL(STATUS_INVALID, "%s is a single array, with no \"%s\"; leave out the key",
                        name, key);
        if (node.kind == NODE_GROUP)
            TRY(search_group(search, folder->data, 0));
        if (search->array_count)
            return FAIL(STATUS_INVALID, "%s has no array \"%s\"; its keys are %s%s", name, key,
                        search->listing.data, listing_end(search));
        if (node.kind == NODE_GROUP && folder->length == search->root_length)
            return FAIL(STATUS_INVALID, "%s has no array \"%s\", nor any other", name, key);
    }
    return refuse_folder(search, folder->data);
}

/* Moves from a group to its only array. */
static Status enter_group(Search *search, Text *folder, ZarrNode *node)
{
    TRY(search_group(search, folder->data, 0));
    const int length = (int)folder->length - 1;
    if (!search->array_count && !search->is_cut_short)
        return FAIL(STATUS_INVALID, "%.*s is a Zarr group with no arrays; save one in it", length,
                    folder->data);
    if (search->array_count > 1 || search->is_cut_short)
        return FAIL(STATUS_INVALID,
                    "%.*s holds the arrays %s%s; pick one with key = \"KEY\", or as "
                    "STORE.zarr:KEY on the command line",
                    length, folder->data, text_string(&search->listing), listing_end(search));
    text_clear(folder);
    text_append(folder, search->first.data);
    TRY(text_status(folder));
    zarr_node_close(node);
    return zarr_node_open(folder->data, node);
}

static void append_folder(Text *folder, const char *name)
{
    text_append(folder, name);
    if (*name && name[strlen(name) - 1] != '/')
        text_append(folder, "/");
}

void zarr_explain_missing(const char *path)
{
    const char *ending = strstr(path, ".zarr/");
    if (!ending)
        return;
    const char *key = ending + strlen(".zarr/");
    SCOPED_TEXT name = {0};
    SCOPED_TEXT folder = {0};
    text_append_bytes(&name, path, (size_t)(key - 1 - path));
    append_folder(&folder, path);
    if (name.failed || folder.failed)
        return;
    const Error plain = *error_last();
    const ByteSource source = {.name = name.data};
    SCOPED(search_free) Search search = {&source, .root_length = (size_t)(key - path)};
    if (refuse_key(&search, &folder, key) != STATUS_INVALID || !search.array_count)
        *error_last() = plain;
}

Status zarr_read(const ByteSource *source, const ArrayFileSpec *spec, Spool *spool, Tensor *array)
{
    (void)spool;
    SCOPED_TEXT folder = {0};
    append_folder(&folder, source->name);
    SCOPED(search_free) Search search = {source, .root_length = folder.length};
    const char *key = spec->key ? spec->key + strspn(spec->key, "/") : "";
    append_folder(&folder, key);
    TRY(text_status(&folder));

    SCOPED(zarr_node_close) ZarrNode node = {0};
    TRY(zarr_node_open(folder.data, &node));
    if (node.kind == NODE_NONE)
        return refuse_key(&search, &folder, key);
    if (node.kind == NODE_GROUP)
        TRY(enter_group(&search, &folder, &node));
    ZarrArray described;
    TRY(zarr_describe(&node, &described));

    const char *encoding = NULL;
    if (source->notice)
        TRY(zarr_node_encoding(folder.data, &node, &encoding));
    if (encoding)
        text_printf(source->notice, "%s%.*s is read as it is stored; its %s are not applied",
                    source->notice->length ? "; " : "", (int)folder.length - 1, folder.data,
                    encoding);
    return zarr_open_chunks(&described, source->fd, folder.data, search.root_length, array);
}

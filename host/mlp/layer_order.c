#include "mlp/layer_order.h"

#include <inttypes.h>
#include <string.h>

/* Layers that a search may try to place. Shapes alone never lead it astray, but with the numbers in
 * names it can take exponential time, and asking for the order is better than that. */
enum { MOST_TRIES = 100000 };
enum { MOST_WIDTHS = 2 * NETWORK_MAX_LAYERS, MOST_LISTED = 12 };

/* Layers are the edges of a graph whose nodes are widths, and an order is a walk along them all. */
typedef struct {
    const StoredLayer *layers;
    size_t count;
    const Network *wanted; /* the widths that the job gives, or NULL */
    size_t from[NETWORK_MAX_LAYERS], to[NETWORK_MAX_LAYERS]; /* nodes */
    size_t node_count;
    int surplus[MOST_WIDTHS]; /* layers that take a width, less those that give it */
    bool precedes[NETWORK_MAX_LAYERS][NETWORK_MAX_LAYERS];

    int awaited[NETWORK_MAX_LAYERS]; /* layers that precede it, and are not placed */
    bool placed[NETWORK_MAX_LAYERS];
    size_t walk[NETWORK_MAX_LAYERS], first_found[NETWORK_MAX_LAYERS];
    int found, tries;
} Search;

static size_t node_of(Search *search, uint64_t *widths, uint64_t width)
{
    size_t node = 0;
    while (node < search->node_count && widths[node] != width)
        node++;
    search->node_count += node == search->node_count;
    widths[node] = width;
    return node;
}

static void make_graph(Search *search)
{
    uint64_t widths[MOST_WIDTHS] = {0};
    const StoredLayer *layers = search->layers;
    for (size_t i = 0; i < search->count; i++) {
        search->from[i] = node_of(search, widths, stored_inputs(&layers[i]));
        search->to[i] = node_of(search, widths, stored_outputs(&layers[i]));
        search->surplus[search->from[i]]++;
        search->surplus[search->to[i]]--;
        for (size_t k = 0; k < search->count; k++) {
            search->precedes[k][i] =
                is_numbered_before(layers[k].weight->name, layers[i].weight->name);
            search->awaited[i] += search->precedes[k][i];
        }
    }
}

/* A walk leaves each node as often as it enters it, but for its two ends. */
static bool can_start_at(const Search *search, size_t start)
{
    for (size_t node = 0; node < search->node_count; node++) {
        if (search->surplus[node] > (node == start))
            return false;
    }
    return true;
}

static size_t group_of(size_t *parents, size_t node)
{
    while (parents[node] != node)
        node = parents[node] = parents[parents[node]];
    return node;
}

static bool rest_is_joined_to(const Search *search, size_t node)
{
    size_t parents[MOST_WIDTHS];
    for (size_t i = 0; i < MOST_WIDTHS; i++)
        parents[i] = i;
    for (size_t i = 0; i < search->count; i++) {
        if (!search->placed[i]) {
            const size_t group = group_of(parents, search->from[i]);
            parents[group] = group_of(parents, search->to[i]);
        }
    }
    for (size_t i = 0; i < search->count; i++) {
        if (!search->placed[i] && group_of(parents, search->from[i]) != group_of(parents, node))
            return false;
    }
    return true;
}

static bool may_stand_at(const Search *search, size_t layer, size_t place)
{
    const Network *wanted = search->wanted;
    if (search->placed[layer] || search->awaited[layer] ||
        (wanted && stored_outputs(&search->layers[layer]) != wanted->widths[place + 1]))
        return false;
    return place ? search->from[layer] == search->to[search->walk[place - 1]]
                 : can_start_at(search, search->from[layer]);
}

static void set_placed(Search *search, size_t layer, bool placed)
{
    search->placed[layer] = placed;
    for (size_t i = 0; i < search->count; i++)
        search->awaited[i] += search->precedes[layer][i] * (placed ? -1 : 1);
}

static void walk_from(Search *search, size_t place)
{
    if (place == search->count && !search->found++)
        memcpy(search->first_found, search->walk, sizeof search->walk);
    for (size_t i = 0; place < search->count && i < search->count; i++) {
        if (search->found > 1 || search->tries == MOST_TRIES)
            return;
        if (!may_stand_at(search, i, place))
            continue;
        search->tries++;
        search->walk[place] = i;
        set_placed(search, i, true);
        if (rest_is_joined_to(search, search->to[i]))
            walk_from(search, place + 1);
        set_placed(search, i, false);
    }
}

typedef enum { NO_ORDER, ONE_ORDER, IN_DOUBT } Finding;

static Finding search_orders(Search *search)
{
    search->found = search->tries = 0;
    walk_from(search, 0);
    if (search->found > 1 || search->tries == MOST_TRIES)
        return IN_DOUBT;
    return search->found ? ONE_ORDER : NO_ORDER;
}

static Finding find_order(const MlpSettings *settings, Search *search)
{
    make_graph(search);
    Finding finding = search_orders(search);
    /* Weights that are stored as inputs × outputs chain backwards, so shapes overrule numbers only
     * where the biases show that they are not. */
    bool all_have_biases = true;
    for (size_t i = 0; i < search->count; i++)
        all_have_biases &= stored_bias_fits(&search->layers[i]);
    if (finding == NO_ORDER && all_have_biases) {
        memset(search->precedes, 0, sizeof search->precedes);
        memset(search->awaited, 0, sizeof search->awaited);
        finding = search_orders(search);
    }
    if (finding != IN_DOUBT || settings->network.layer_count != search->count)
        return finding;
    search->wanted = &settings->network;
    return search_orders(search) == ONE_ORDER ? ONE_ORDER : IN_DOUBT;
}

/* Adds the names of the layers to the last error's message. */
static Status list_layers(const StoredLayer *layers, size_t count)
{
    for (size_t i = 0; i < min_u64(count, MOST_LISTED); i++)
        error_append("%s\"%.*s\" (%" PRIu64 " to %" PRIu64 ")", i ? ", " : ". Its layers are ",
                     (int)min_u64((uint64_t)layers[i].name_length, 80), layers[i].weight->name,
                     stored_inputs(&layers[i]), stored_outputs(&layers[i]));
    if (count > MOST_LISTED)
        error_append(" and %zu more", count - MOST_LISTED);
    return STATUS_INVALID;
}

static Status check_chain(const char *path, const StoredLayer *layers, size_t count)
{
    for (const StoredLayer *layer = layers + 1; layer < layers + count; layer++) {
        if (stored_inputs(layer) == stored_outputs(layer - 1))
            continue;
        error_set(STATUS_INVALID,
                  "in %s, \"%.80s\" takes %" PRIu64 " inputs, but \"%.80s\" before it has %" PRIu64
                  " outputs; store each weight as outputs x inputs, and list the layers from the "
                  "inputs to the outputs in order = [\"NAME\", ...]",
                  path, layer->weight->name, stored_inputs(layer), layer[-1].weight->name,
                  stored_outputs(layer - 1));
        return list_layers(layers, count);
    }
    return STATUS_OK;
}

/* With or without ".weight". */
static bool has_name(const StoredLayer *layer, const char *name)
{
    return strcmp(layer->weight->name, name) == 0 ||
           (strlen(name) == (size_t)layer->name_length &&
            string_starts_with(layer->weight->name, name));
}

static Status follow_order(const MlpSettings *settings, StoredLayer *layers, size_t count)
{
    const char *path = settings->weights.spec.path;
    for (size_t place = 0; place < settings->order.count; place++) {
        const char *name = settings->order.items[place];
        size_t at = place;
        while (at < count && !has_name(&layers[at], name))
            at++;
        if (at == count) {
            error_set(STATUS_INVALID,
                      "\"%.80s\" is not a layer of %s, or is listed twice; list each layer once",
                      name, path);
            return list_layers(layers, count);
        }
        const StoredLayer named = layers[at];
        memmove(layers + place + 1, layers + place, (at - place) * sizeof named);
        layers[place] = named;
    }
    if (settings->order.count == count)
        return check_chain(path, layers, count);
    error_set(STATUS_INVALID, "the order leaves out \"%.80s\" of %s; list each layer once",
              layers[settings->order.count].weight->name, path);
    return list_layers(layers, count);
}

Status layers_arrange(const MlpSettings *settings, StoredLayer *layers, size_t count)
{
    const char *path = settings->weights.spec.path;
    if (settings->order.count)
        return status_at(follow_order(settings, layers, count), &settings->order_place);
    SCOPED_MEMORY Search *search = NULL;
    TRY(ALLOCATE(search, 1));
    StoredLayer given[NETWORK_MAX_LAYERS];
    search->layers = memcpy(given, layers, count * sizeof *layers);
    search->count = count;
    const Finding finding = find_order(settings, search);
    for (size_t i = 0; finding == ONE_ORDER && i < count; i++)
        layers[i] = given[search->first_found[i]];
    if (finding != IN_DOUBT)
        return check_chain(path, layers, count);
    error_set(STATUS_INVALID,
              "neither the names nor the shapes in %s settle the order of its layers; list them "
              "from the inputs to the outputs, as in order = [\"NAME\", ...]",
              path);
    return list_layers(layers, count);
}

#include "mlp/activations.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>

const char *const final_names[5] = {"none", "softmax", "log_softmax", "sigmoid", NULL};

Status activations_add(ActivationList *list, const char *text)
{
    const int final = name_index(final_names, text);
    const bool is_final = final_is_softmax((FinalFunction) final);
    if (list->final || (is_final && !list->is_list)) {
        const char *name = list->final ? final_names[list->final] : text;
        return FAIL(
            STATUS_INVALID,
            "%s can only follow the last layer; end a list with it, as in [\"relu\", \"%s\"]", name,
            name);
    }
    if (is_final) {
        list->final = (FinalFunction) final;
        return STATUS_OK;
    }
    if (list->count == COUNT_OF(list->items))
        return FAIL(STATUS_INVALID, "a network can have at most %d layers", NETWORK_MAX_LAYERS);
    LayerActivation *activation = &list->items[list->count++];
    double negative_slope;
    TRY(activation_parse(text, &activation->kind, &negative_slope));
    activation->negative_slope = (float)negative_slope;
    return STATUS_OK;
}

void network_settle_ending(Network *network)
{
    LayerActivation *last = &network->activations[network->layer_count - 1];
    if (network->final == FINAL_NONE && last->kind == ACTIVATION_SIGMOID) {
        network->final = FINAL_SIGMOID;
        last->kind = ACTIVATION_NONE;
    }
}

Status activations_apply(const ActivationList *list, Network *network)
{
    const size_t layers = network->layer_count, hidden = layers - 1;
    size_t count = list->is_list ? list->count : hidden;
    network->final = list->final;
    if (count == layers + 1 && !list->final && list->items[layers].kind == ACTIVATION_SIGMOID) {
        network->final = FINAL_SIGMOID;
        count--;
    }
    if (count != hidden && count != layers)
        return FAIL(STATUS_INVALID,
                    "the list has %zu activation%s, and the network has %zu hidden layer%s; give "
                    "one for each, and then any for the last layer",
                    count, count == 1 ? "" : "s", hidden, hidden == 1 ? "" : "s");
    network->activations[hidden] = (LayerActivation){ACTIVATION_NONE};
    for (size_t i = 0; i < count; i++)
        network->activations[i] = list->items[list->is_list ? i : 0];
    network->unused = list->is_list ? (LayerActivation){ACTIVATION_NONE} : list->items[0];
    network_settle_ending(network);
    return STATUS_OK;
}

static bool are_alike(LayerActivation a, LayerActivation b)
{
    return a.kind == b.kind && a.negative_slope == b.negative_slope;
}

Status activations_agree(const ActivationList *list, const Network *network, bool *agree)
{
    Network asked = *network;
    TRY(activations_apply(list, &asked));
    const size_t hidden = network->layer_count - 1;
    const bool says_all = list->is_list && (list->count > hidden || list->final);
    *agree = !says_all || asked.final == network->final;
    for (size_t i = 0; i < hidden + says_all; i++)
        *agree &= are_alike(asked.activations[i], network->activations[i]);
    return STATUS_OK;
}

bool network_has_one_activation(const Network *network)
{
    for (size_t i = 1; i + 1 < network->layer_count; i++) {
        if (!are_alike(network->activations[i], network->activations[0]))
            return false;
    }
    return network_ends_linear(network);
}

/* A slope has the fewest digits that round to it. */
static NumberText name_of(LayerActivation activation)
{
    double slope = activation.negative_slope;
    for (int digits = 0; digits < FLT_DECIMAL_DIG; digits++) {
        char rounded[32];
        snprintf(rounded, sizeof rounded, "%.*e", digits, activation.negative_slope);
        slope = strtod(rounded, NULL);
        if ((float)slope == activation.negative_slope)
            break;
    }
    return activation_text(activation.kind, slope);
}

void activations_spell(const Network *network, char text[ACTIVATIONS_TEXT_SIZE])
{
    const size_t hidden = network->layer_count - 1;
    if (network_has_one_activation(network)) {
        stpcpy(text, name_of(hidden ? network->activations[0] : network->unused).text);
        return;
    }
    const size_t count = hidden + (network->activations[hidden].kind != ACTIVATION_NONE);
    for (size_t i = 0; i < count + (network->final != FINAL_NONE); i++) {
        text = stpcpy(text, i ? "\", \"" : "[\"");
        text = stpcpy(text, i < count ? name_of(network->activations[i]).text
                                      : final_names[network->final]);
    }
    stpcpy(text, "\"]");
}

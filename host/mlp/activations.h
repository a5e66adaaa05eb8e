/* A network's activations and final function as text, which jobs and models' files share: one name
 * for all the hidden layers, or a list of the functions in the order in which they apply. */
#ifndef OFFLOAD_MLP_ACTIVATIONS_H
#define OFFLOAD_MLP_ACTIVATIONS_H

#include "mlp/network.h"

/* The text, before it has met any layers. */
typedef struct {
    bool is_list; /* otherwise it has one item, and no final function */
    size_t count;
    LayerActivation items[NETWORK_MAX_LAYERS + 1];
    FinalFunction final; /* a sigmoid is still among the items */
} ActivationList;

/* Appends a function by its name. */
Status activations_add(ActivationList *list, const char *text);
/* Gives a network, which has its layers, all its activations and its final function. */
Status activations_apply(const ActivationList *list, Network *network);
/* Whether the network has what the list says. One that stops at the hidden layers says nothing of
 * the rest. */
Status activations_agree(const ActivationList *list, const Network *network, bool *agree);

/* Makes a sigmoid on the last layer the final function, unless there is one. Whoever sets the
 * activations other than by activations_apply calls it afterwards. */
void network_settle_ending(Network *network);
/* Whether one name says it all: the hidden layers are alike, and the last is linear. */
bool network_has_one_activation(const Network *network);
/* That name, without quotes; or else a list, which is JSON too: ["relu", "tanh", "softmax"]. */
#define ACTIVATIONS_TEXT_SIZE ((NETWORK_MAX_LAYERS + 1) * (sizeof(NumberText) + sizeof "\", \""))
void activations_spell(const Network *network, char text[ACTIVATIONS_TEXT_SIZE]);

#endif

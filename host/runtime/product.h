/* Runs a product step on tensors that lie anywhere, in panels that pass through the ring. */
#ifndef OFFLOAD_RUNTIME_PRODUCT_H
#define OFFLOAD_RUNTIME_PRODUCT_H

#include "runtime/product_part.h"

typedef struct Run Run;
typedef struct Lane Lane;

/* A product step, and how the last run took it; before the first, how one is expected to. */
typedef struct {
    const ProductStep *step;
    Device *device;
    Module *module;
    Module *for_cut_b; /* stands in for it where a constant B comes in pieces; or NULL */
    GemmPlan plan;
    uint64_t count; /* of products, for one matrix of a batch */
    Budgets least;
    PanelDemand demand;
    Panels panels;

    /* Sized for the largest batch, so that a run allocates nothing. */
    BoundPart *bound; /* for each matrix, each part */
    Lane *lanes;
    Launch *launches;
    Gemm *gemms;
} StreamedProduct;

/* Makes its kernel ready, or refuses the form. Call product_free whether or not it
 * succeeds. */
Status product_prepare(StreamedProduct *product, const ProductStep *step, Device *device,
                       Budgets budgets, size_t batch_limit);
void product_free(StreamedProduct *product);

/* Binds the run's tensors, and chooses the panels for its `product_room`. */
Status product_fit(const Run *run, StreamedProduct *product);
/* Whether it is then one short launch on the tensors themselves; if so, fills `gemm`. */
bool product_is_one_launch(const StreamedProduct *product, Gemm *gemm);

/* Waits for the passes before it, and leaves the ring as they had it, but without residents. */
Status run_product(Run *run, StreamedProduct *product);

/* For a run's progress: as many elements of a pass as take about as long. */
double product_elements(const StreamedProduct *product);
/* The modelled cycles of the busiest compute unit; see device_foresee_cycles. */
double product_cycles(const StreamedProduct *product, uint64_t matrices);

#endif

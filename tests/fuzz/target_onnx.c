/* An ONNX model, with a file "w" of external data beside it. */
#include "fuzz.h"

#include "mlp/model.h"

Status fuzz_onnx(Bytes input)
{
    static const char zeros[256];
    scratch_write("w", (Bytes){zeros, sizeof zeros});
    const MlpSettings settings = {.input_scale = 1,
                                  .weights.spec.path = scratch_write("x.onnx", input)};
    Model model = {.scaling.factor = 1};
    uint64_t memory = 16 * MIB;
    const Status status = model_read(&settings, &memory, &model);
    REQUIRE(status != STATUS_OK || (model.network.layer_count > 0 && model.parameters));
    model_free(&model);
    return status;
}

/* Measures a device's rates. Work grows until it takes long enough to time, on any device. */
#ifndef OFFLOAD_COMMANDS_CALIBRATE_H
#define OFFLOAD_COMMANDS_CALIBRATE_H

#include "measure/rates.h"
#include "mlp/network.h"
#include "runtime/executor.h"

/* Fills in all but `setup_seconds`, which only whoever opened the device knows. `square` is the
 * product that gave `gemm_rate`. */
Status calibrate(const Placement *placement, const ExecutorOptions *budgets, Poll poll,
                 Rates *rates, GemmForm *square);

#endif

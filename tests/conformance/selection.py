"""Which tests the secondary configurations take: those that can tell them from the main ones.

cpu, cpu-no-compiler, gpu and fpga take every test, and so do all with OFFLOAD_TEST_ALL=1, but for
what is too long to simulate. An entry is the start of a test's "file::function[parameters]".
"""

import os

ALWAYS = ["test_devices", "test_differential", "test_programs", "test_statements.py::test_random"]
FUNCTIONS = ["test_elementwise.py::test_exact", "test_elementwise.py::test_real"]
SELECTED = {
    # No fused multiply-add, and short vectors; files and budgets see neither. The engine runs the
    # complex functions unfused.
    "cpu-baseline": [
        "test_elementwise",
        "test_complex.py::test_complex_arithmetic",
        "test_flushing",
        "test_generated",
        "test_integers",
        "test_overflow",
        "test_reductions",
        "test_scans",
        "test_sizes",
        "test_types",
    ],
    # Other loads, stores and reductions, around the same sequences of primitives. test_sizes and
    # test_backends.c have its float64 folds and random inputs, and test_oclgrind its rows and
    # columns in stages.
    "gpu-work-groups": [
        "test_elementwise.py::test_exact",
        "test_elementwise.py::test_broadcasting",
        "test_integers.py::test_long_sums[gpu-work-groups-uint16]",
        "test_integers.py::test_means_and_weights",
        "test_integers.py::test_reductions[gpu-work-groups-int64]",
        "test_integers.py::test_what_has_no_value_is_an_error[gpu-work-groups-mean",
        "test_kept_products",
        "test_lookups.py::test_look_ups[gpu-work-groups-arrays]",
        "test_overflow.py::test_sums_that_cancel[gpu-work-groups-float32]",
        "test_overflow.py::test_weights_that_cancel",
        "test_numbers.py::test_column_sums",
        "test_numbers.py::test_padding",
        "test_reductions.py::test_real_statistics[gpu-work-groups-float32]",
        "test_reductions.py::test_variance",
        "test_reductions.py::test_special_values",
        "test_reductions.py::test_long_sums",
        "test_reductions.py::test_products",
        "test_reductions.py::test_positions",
        "test_sizes.py::test_flat",
        "test_sizes.py::test_narrow",
        "test_sizes.py::test_no_",
        "test_sizes.py::test_rows_and_columns[gpu-work-groups-float32]",
        "test_types.py::test_conversions",
        "test_types.py::test_float16",
    ],
    # Another compiler, and no float64 to hide in a kernel.
    "gpu-rusticl": [
        *FUNCTIONS,
        "test_complex.py::test_complex_arithmetic",
        "test_elementwise.py::test_broadcasting",
        "test_flushing",
        "test_generated.py::test_normal",
        "test_integers.py::test_operators[gpu-rusticl-int64]",
        "test_integers.py::test_timestamps",
        "test_overflow.py::test_a_million_phasors[gpu-rusticl-complex64]",
        "test_numbers.py::test_first_nan",
        "test_numbers.py::test_padding",
        "test_numbers.py::test_mean_absolute",
        "test_product_forms.py::test_each_kernel",
        "test_reductions.py::test_long_sums",
        "test_reductions.py::test_products",
        "test_reductions.py::test_keepdims",
        "test_sizes.py::test_flat",
        "test_types",
    ],
    # Every refusal, and no float64 hidden in a float32 formula; the data moves as on fpga.
    "fpga-float32": [
        "test_elementwise",
        "test_complex",
        "test_functions.py::test_single",
        "test_generated",
        "test_integers",
        "test_lookups.py::test_bincount",
        "test_lookups.py::test_look_ups",
        "test_numbers",
        "test_overflow",
        "test_reductions",
        "test_scans",
        "test_statements.py::test_selections[fpga-float32-nan",
        "test_statements.py::test_statements[fpga-float32-masks",
        "test_transforms",
        "test_types",
    ],
    # Only the arithmetic differs.
    "fpga-flush": [
        *FUNCTIONS,
        "test_complex",
        "test_flushing",
        "test_generated",
        "test_overflow",
        "test_reductions",
        "test_types",
    ],
    # Each kind of operation, type, load, store and reduction, at the sizes that it can afford.
    "fpga-sim": [
        "test_budgets.py::test_too_small",
        "test_complex",
        "test_elementwise",
        "test_files",
        "test_flushing",
        "test_functions.py::test_single",
        "test_generated.py::test_normal",
        "test_generated.py::test_uniform_values_are_the_documented_bits[fpga-sim-float32",
        "test_integers",
        "test_kept_products",
        "test_lookups.py::test_bincount",
        "test_lookups.py::test_look_ups[fpga-sim-arrays]",
        "test_numbers",
        "test_overflow",
        "test_product_forms",
        "test_reductions",
        "test_scans",
        "test_sizes.py::test_flat[fpga-sim-float",
        "test_sizes.py::test_narrow",
        "test_sizes.py::test_no_",
        "test_sizes.py::test_rows_and_columns[fpga-sim-float32",
        "test_transforms.py::test_every_back_end[fpga-sim-float32]",
        "test_types",
    ],
}
# These need millions of elements, and are left out whatever else is chosen.
TOO_LONG = {
    "fpga-sim": [
        "test_budgets.py::test_inputs_cross",
        "test_budgets.py::test_reduced_vectors",
        "test_numbers.py::test_column_sums",
        "test_numbers.py::test_constant_columns",
        "test_overflow.py::test_a_million_phasors",
        "test_reductions.py::test_long_sums",
        "test_reproducibility",
        "test_types.py::test_counts_are_exact",
    ]
}


def takes_all():
    return os.environ.get("OFFLOAD_TEST_ALL") == "1"


def is_selected(label, test):
    if test.startswith(tuple(TOO_LONG.get(label, ()))):
        return False
    if label not in SELECTED or takes_all():
        return True
    return test.startswith((*ALWAYS, *SELECTED[label]))

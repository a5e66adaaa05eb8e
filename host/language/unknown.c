/* What to say of a call to a function that formulas do not have. */
#include "language/call.h"

#include <string.h>

#define SEE_THE_LIST "docs/numpy.md lists what is missing"

/* The rest of NumPy's functions, classes and methods, which must not be taken for typos. */
static const struct {
    const char *names, *advice;
} unsupported[] = {
    {" argpartition argsort lexsort partition sort_complex ",
     "median, quantile, argmin and argmax pick values by their rank"},
    {" argwhere compress extract flatnonzero nonzero trim_zeros ",
     "select with a mask, as in sum(x[mask]) or x[mask] = 0"},
    {" unique unique_all unique_counts unique_inverse unique_values ",
     "bincount counts small integers"},
    {" in1d intersect1d isin setdiff1d setxor1d union1d ",
     "any(x[..., None] == values, axis=-1) finds a few values"},
    {" place put put_along_axis ", "assign through a mask or an index, as in x[mask] = 0"},
    {" block delete insert resize row_stack ", "join slices with concatenate"},
    {" choose piecewise ", "use select or where"},
    {" apply_along_axis apply_over_axes fromfunction frompyfunc vectorize ",
     "write it on whole arrays"},
    {" diag_indices diag_indices_from mask_indices tril_indices tril_indices_from triu_indices "
     "triu_indices_from ",
     "use diagonal, tril, triu, or a mask such as tri(n, dtype=bool)"},
    {" histogram2d histogramdd ", "bincount takes a bin's number, such as i * columns + j"},
    {" matvec vecmat linalg.matmul linalg.matrix_power linalg.multi_dot ", "write it with @"},
    {" linalg.cross linalg.diagonal linalg.outer linalg.tensordot linalg.trace linalg.vecdot ",
     "use the function without `linalg.`, and name its axes"},
    {" linalg.matrix_norm linalg.vector_norm ", "use linalg.norm"},
    {" matrix_transpose linalg.matrix_transpose rollaxis unstack ", "use .mT or moveaxis"},
    {" linalg.cholesky linalg.cond linalg.det linalg.eig linalg.eigh linalg.eigvals "
     "linalg.eigvalsh linalg.inv linalg.lstsq linalg.matrix_rank linalg.pinv linalg.qr "
     "linalg.slogdet linalg.solve linalg.svd linalg.svdvals linalg.tensorinv "
     "linalg.tensorsolve poly polyder polydiv polyfit polyint roots vander geomspace i0 kaiser "
     "finfo iinfo ",
     "compute it with NumPy, and give the result as an input"},
    {" dct dctn dst dstn idct idctn idst idstn fft.dct fft.dctn fft.dst fft.dstn fft.idct "
     "fft.idctn fft.idst fft.idstn ",
     "take rfft of the array joined to its mirror image"},
    {" next_fast_len fft.next_fast_len ", "give the length; any will do"},
    {" ndim shape size ", "write x.ndim, x.shape or x.size"},
    {" ediff1d ", "use diff"},
    {" ldexp ", "write x * exp2(n)"},
    {" iscomplex isreal ", "compare x.imag with 0"},
    {" ix_ ", "index with rows[:, None], columns"},
    {" broadcast_arrays ", "use broadcast_to"},
    {" byte cdouble clongdouble complex256 csingle float128 float16 half intc long longdouble "
     "longlong short single ubyte uint uintc uintp ulong ulonglong ushort ",
     "convert with float32(), float64(), complex64(), int32() or the like"},
    {" frombuffer fromfile genfromtxt load loadtxt memmap ", "give the array as an input"},
    {" save savetxt savez savez_compressed tofile tolist ",
     "give it a name, which a job can save and a call returns"},
    {" print ", "named single numbers are printed by themselves"},
    {" __array_namespace_info__ array2string array_equiv array_repr array_str asarray_chkfinite "
     "asmatrix base_repr binary_repr bitwise_count bmat broadcast broadcast_shapes "
     "busday_count busday_offset busdaycalendar bytes_ byteswap can_cast character common_type "
     "complexfloating datetime64 datetime_as_string datetime_data diagflat dtype dump dumps "
     "einsum_path errstate flatiter flexible floating format_float_positional "
     "format_float_scientific frexp from_dlpack fromiter fromregex fromstring gcd generic "
     "get_include get_printoptions getbufsize geterr geterrcall getfield inexact info integer "
     "is_busday iscomplexobj isdtype isfortran isnat isrealobj isscalar issubdtype iterable "
     "lcm linalg.LinAlgError matrix may_share_memory min_scalar_type mintypecode ndarray "
     "ndenumerate ndindex nditer nested_iters number object_ packbits poly1d polyadd polymul "
     "polysub printoptions promote_types ravel_multi_index real_if_close recarray record "
     "require result_type set_printoptions setbufsize seterr seterrcall setfield setflags "
     "shares_memory show_config show_runtime signedinteger spacing str_ test timedelta64 "
     "to_device tobytes tostring typename ufunc unpackbits unsignedinteger view void ",
     SEE_THE_LIST},
};

/* NULL if the name may be a typo. */
static const char *advice_for(const Call *call)
{
    const char *name = call->expr->name, *dot = strchr(name, '.');
    for (size_t i = 0; i < COUNT_OF(unsupported); i++) {
        if (words_include(unsupported[i].names, name))
            return unsupported[i].advice;
    }
    /* No list holds SciPy's names, or the methods of each function, such as add.reduceat. */
    const char *text = call->graph->source->text + call->expr->span.start;
    const bool is_method =
        dot && !string_starts_with(name, "linalg.") && !string_starts_with(name, "fft.");
    return is_method || string_starts_with(text, "scipy.") ? SEE_THE_LIST : NULL;
}

NodeId call_refuse_unknown(const Call *call)
{
    const char *name = call->expr->name, *advice = advice_for(call);
    if (advice)
        return graph_fail(call->graph, "%s is not supported; %s", name, advice);
    Suggestion suggestion = {.typed = name};
    call_offer_names(&suggestion);
    if (strcmp(name, "norm") == 0)
        suggestion.best = "linalg.norm";
    if (suggestion.best)
        return graph_fail(call->graph, "there is no function `%s`; did you mean `%s`?", name,
                          suggestion.best);
    return graph_fail(call->graph, "there is no function `%s`; docs/formulas.md lists them", name);
}

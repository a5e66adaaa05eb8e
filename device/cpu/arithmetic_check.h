/* Built with each kernel, and run before it is kept. A compiler that has been told to relax
 * floating point, in a way that later options do not undo, gives 0. */
int arithmetic_is_strict(void)
{
    static volatile const float hidden[] = {__builtin_nanf(""), 1e8f, -0.0f, 1 + 0x1p-12f, 5};
    const float nan = hidden[0], large = hidden[1], zero = hidden[2], odd = hidden[3];
    volatile union {
        float value;
        unsigned bits;
    } sum = {zero + 0.0f};
    const int keeps_nan = nan != nan, keeps_order = (large + 1) - large == 0;
    const int keeps_zeros = sum.bits == 0, rounds_products = odd * odd - 1 == 0x1p-11f;
    const int divides = hidden[4] / 3 == 0x1.aaaaaap0f, has_doubles = sizeof 0.1 == 8;
    return keeps_nan && keeps_order && keeps_zeros && rounds_products && divides && has_doubles;
}

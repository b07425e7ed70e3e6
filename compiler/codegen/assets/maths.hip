template <class T> GAIA_DEVICE T gaia_exp(T x) { return exp(x); }
template <> GAIA_DEVICE float gaia_exp(float x) { return __expf(x); }
// The hardware's exponential gives no denormals, but its square does.
template <class T> GAIA_DEVICE T gaia_whole_exp(T x) { return exp(x); }
template <> GAIA_DEVICE float gaia_whole_exp(float x)
{
    const float root = __expf(x / 2);
    return root * root;
}
// Where no denormal can come, the hardware's instruction needs no scaling around it.
template <class T> GAIA_DEVICE T gaia_normal_rsqrt(T x) { return rsqrt(x); }
#ifdef __AMDGCN__
template <> GAIA_DEVICE float gaia_normal_rsqrt(float x) { return __builtin_amdgcn_rsqf(x); }
#else
template <> GAIA_DEVICE float gaia_normal_rsqrt(float x) { return rsqrtf(x); }
#endif
template <class T> GAIA_DEVICE T gaia_sigmoid(T x) { return 1 / (1 + gaia_exp(-x)); }
// These two have no branch, so that loops around them unroll. Near 0 they are Taylor series.
template <class T> GAIA_DEVICE T gaia_expm1(T x) { return expm1(x); }
template <> GAIA_DEVICE float gaia_expm1(float x)
{
    const float near = x + x * x * (1.f / 2 + x * (1.f / 6 + x * (1.f / 24 + x * (1.f / 120 + x * (1.f / 720)))));
    return fabsf(x) < 0.25f ? near : __expf(x) - 1;
}
template <class T> GAIA_DEVICE T gaia_tanh(T x) { return tanh(x); }
#ifdef __AMDGCN__
template <> GAIA_DEVICE float gaia_tanh(float x)
{
    const float square = x * x;
    const float near = x + x * square * (-1.f / 3 + square * (2.f / 15 + square * (-17.f / 315 + square * (62.f / 2835))));
    const float far = 1 - 2 * __builtin_amdgcn_rcpf(1 + __expf(2 * x));
    return fabsf(x) < 0.3f ? near : far;
}
// The hardware's reciprocal gives no denormals, but its quarter does.
template <> GAIA_DEVICE float gaia_sigmoid(float x) { return __builtin_amdgcn_rcpf(0.25f + 0.25f * __expf(-x)) * 0.25f; }
#endif

template <class T> GAIA_DEVICE T gaia_pow(T x, T y) { return pow(x, y); }
#if defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)
// Where doubles are as fast as floats, two series in them take a third of powf's time, and err by 0.51 ulp.
template <> GAIA_DEVICE float gaia_pow(float x, float y)
{
    const float size = fabsf(x), fraction = __builtin_amdgcn_frexp_mantf(size);
    const bool low = fraction < 0.70710678f;
    const float near = low ? 2 * fraction : fraction;
    const double below = near - 1, above = below + 2, inverse = __builtin_amdgcn_rcpf(near + 1);
    const double guess = below * inverse, s = guess + inverse * (below - guess * above), z = s * s;
    const double series = 1 + z * (1. / 3 + z * (1. / 5 + z * (1. / 7 + z * (1. / 9 + z * (1. / 11 + z * (1. / 13))))));
    const double logarithm = (__builtin_amdgcn_frexp_expf(size) - low) + s * 2.8853900817779268 * series;
    const bool ordinary = size > 0 && size < INFINITY;
    const double power = fmin(fmax(y * (ordinary ? logarithm : size > 0 ? INFINITY : -INFINITY), -200.), 200.);
    const double whole = rint(power), f = (power - whole) * 0.69314718055994531;
    const double rest = 1 + f * (1 + f * (1. / 2 + f * (1. / 6 + f * (1. / 24 + f * (1. / 120 + f * (1. / 720 + f * (1. / 5040 + f * (1. / 40320))))))));
    const float result = size == 1 ? 1 : (float)ldexp(rest, (int)whole);
    const bool is_whole = truncf(y) == y, is_odd = is_whole && truncf(y / 2) != y / 2;
    const bool is_nan = x != x || (y != y && x != 1) || (x < 0 && ordinary && !is_whole);
    return y == 0 ? 1 : is_nan ? NAN : is_odd ? copysignf(result, x) : result;
}
#endif

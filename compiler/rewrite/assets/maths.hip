#include <cmath>
#include <math.h>

#define GAIA_DEVICE __device__ __forceinline__
namespace gaia_maths {
@MATHS@}

// Only floats have quicker functions, and only on the device.
#if GAIA_QUICK && (defined(__HIP_DEVICE_COMPILE__) || defined(__CUDA_ARCH__))
GAIA_BOTH float gaia_quick_expf(float x) { return gaia_maths::gaia_whole_exp(x); }
GAIA_BOTH float gaia_quick_tanhf(float x) { return gaia_maths::gaia_tanh(x); }
GAIA_BOTH float gaia_quick_powf(float x, float y) { return gaia_maths::gaia_pow(x, y); }
#else
GAIA_BOTH float gaia_quick_expf(float x) { return expf(x); }
GAIA_BOTH float gaia_quick_tanhf(float x) { return tanhf(x); }
GAIA_BOTH float gaia_quick_powf(float x, float y) { return powf(x, y); }
#endif
template <class... T> GAIA_BOTH auto gaia_quick_exp(T... x) -> decltype(exp(x...)) { return exp(x...); }
template <class... T> GAIA_BOTH auto gaia_quick_tanh(T... x) -> decltype(tanh(x...)) { return tanh(x...); }
template <class... T> GAIA_BOTH auto gaia_quick_pow(T... x) -> decltype(pow(x...)) { return pow(x...); }
template <> GAIA_BOTH float gaia_quick_exp(float x) { return gaia_quick_expf(x); }
template <> GAIA_BOTH float gaia_quick_tanh(float x) { return gaia_quick_tanhf(x); }
template <> GAIA_BOTH float gaia_quick_pow(float x, float y) { return gaia_quick_powf(x, y); }


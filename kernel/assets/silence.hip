// In place of printf. The empty assembly keeps the branch that leads to it, and so its cost.
template <class... A> __host__ __device__ inline int gaia_silent(A...)
{
    asm volatile("");
    return 0;
}
namespace std {
using ::gaia_silent;
}

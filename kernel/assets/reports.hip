// The real ones would be inlined, and their atomics and wave operations taken for the kernel's own.
template <class... A> __host__ __device__ int gaia_report_printf(A...);
[[noreturn]] __host__ __device__ void gaia_report_assert(const char *, const char *, unsigned, const char *);
namespace std {
using ::gaia_report_printf;
}

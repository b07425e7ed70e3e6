#define GAIA_PRAGMA(words) _Pragma(#words)
#if !GAIA_UNROLL
#define GAIA_COPIES(count)
#define GAIA_WHOLLY
#elif defined(__NVCC__)
#define GAIA_COPIES(count) GAIA_PRAGMA(unroll count)
#define GAIA_WHOLLY GAIA_PRAGMA(unroll)
#else
#define GAIA_COPIES(count) GAIA_PRAGMA(unroll count)
#define GAIA_WHOLLY GAIA_PRAGMA(clang loop unroll(full))
#endif


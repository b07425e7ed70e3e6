// gaia: knob GAIA_UNROLL=0,8,4,16
#if GAIA_UNROLL
#define GAIA_UNROLLED _Pragma("unroll GAIA_UNROLL")
#else
#define GAIA_UNROLLED
#endif

#include <math.h>
#include <float.h>
#include <limits.h>
#include <stdint.h>
#include <string.h>

namespace gaia_plain {
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
#define restrict __restrict__
@SOURCE@
#undef restrict
}

__global__ void gaia_one_thread(@PARAMETERS@)
{
    gaia_plain::reference(@NAMES@);
}

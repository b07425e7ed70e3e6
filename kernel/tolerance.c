/* Defaults wide enough for a reordered sum, and well short of the next narrower type's error. */
#include "kernel/tolerance.h"

#include <math.h>

/* All but the first and last are in roundoffs. */
static const struct precision {
    double roundoff;
    double relative, floor;
    double growth; /* for each square root of the number of terms */
    double smallest;
} precisions[ELEMENT_COUNT] = {
    /* Sums of 16-bit values are expected to be carried in fp32, so their error does not grow. */
    [ELEMENT_F16] = {0x1p-11, 3, 1, 0, 0x1p-23},
    [ELEMENT_BF16] = {0x1p-8, 3, 1, 0, 0x1p-126},
    [ELEMENT_F32] = {0x1p-24, 192, 192, 3, 0x1p-126},
    [ELEMENT_F64] = {0x1p-53, 4096, 4096, 8, 0x1p-1022},
};

double tolerance_roundoff(enum element element)
{
    return precisions[element].roundoff;
}

struct tolerance tolerance_of(const struct contract *contract, int parameter, enum element element,
                              double terms)
{
    const struct contract_buffer *buffer = &contract->buffers[parameter];
    bool is_float = element_is_float(element);
    double rtol = isnan(buffer->rtol) && is_float ? contract->rtol : buffer->rtol;
    double atol = isnan(buffer->atol) && is_float ? contract->atol : buffer->atol;
    bool stated = !isnan(rtol) || !isnan(atol);
    if (buffer->exact || (!is_float && !stated))
        return (struct tolerance){.exact = true};

    const struct precision *type = &precisions[element];
    double growth = type->growth * sqrt(fmax(terms, 1));
    struct tolerance tolerance = {.stated = stated,
                                  .rtol = type->roundoff * (type->relative + growth),
                                  .floor = type->roundoff * (type->floor + growth),
                                  .atol = type->smallest};
    if (!isnan(rtol))
        tolerance.rtol = tolerance.floor = rtol;
    if (!isnan(atol)) {
        tolerance.atol = atol;
        tolerance.floor = 0;
    }
    return tolerance;
}

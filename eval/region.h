/* Finds a short condition over a launch's integers that keeps good shapes and leaves out bad ones. */
#ifndef GAIA_EVAL_REGION_H
#define GAIA_EVAL_REGION_H

#include "kernel/contract.h"

struct region_point {
    struct shape shape;
    double worth; /* above 0 where it is worth keeping; below 0 where it is better left out */
    bool is_bad;  /* it must be left out */
    bool
        is_dear; /* if it has worth, it is kept, even with bad ones that look the same to the guard */
};

/* A bound on the product of some variables. */
struct region_bound {
    variable_set factors;
    bool is_upper;
    double limit; /* a whole number, which itself is inside */
};

/* A shape is inside if it meets all the bounds of some part. `{0}` holds no shape. */
struct region {
    struct region_part {
        struct region_bound *bounds;
        size_t count;
    } * parts;
    size_t count;
};

/*
 * Replaces the region by one that holds no bad point. Its borders lie nearer to the points that it
 * keeps than to those that it leaves out. With no bad point, it holds every shape.
 */
void region_learn(struct region *region, const struct contract *contract,
                  const struct region_point *points, size_t count);
/* The same, but it only narrows what is there, so what was known of the inside stays true. */
void region_tighten(struct region *region, const struct contract *contract,
                    const struct region_point *points, size_t count);
/* Replaces the region by the neighbourhood of the dear points, less what is bad in that. */
void region_retreat(struct region *region, const struct contract *contract,
                    const struct region_point *points, size_t count);
/* Whether some part has so many bounds that it is more likely to fit the points than the truth. */
bool region_is_ragged(const struct region *region);
bool region_holds_shape(const struct region *region, const struct shape *shape);
/* For where(...): "m*n >= 4096 && k >= 8 || m >= 512", or "0". NULL if it holds all. Caller frees. */
char *region_format(const struct region *region, const struct contract *contract);
void region_release(struct region *region);

/* The scale on which sizes are near or far: logarithmic, but defined for every number. */
double region_scale(double value);
double region_unscale(double scaled);

#endif

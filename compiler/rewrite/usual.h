/*
 * The usual launch has the integers on which all the timed shapes agree. It gets a kernel in which they are
 * constants, behind a test on the host. One of few waves gets a kernel that may use all their registers.
 */
#ifndef GAIA_COMPILER_REWRITE_USUAL_H
#define GAIA_COMPILER_REWRITE_USUAL_H

#include "compiler/generator.h"
#include "compiler/rewrite/facts.h"

struct usual_case {
    char *test; /* for gaia_launch; NULL in the last case, which takes the rest */
    bool is_usual;
    unsigned waves; /* the most that one SIMD gets; 0 for any number */
};

struct usual {
    struct shape timed;  /* the shape that weighs most */
    struct buf settings; /* statements for the kernel, in the usual cases */
    variable_set settled;
    struct usual_case cases[3];
    size_t count;
};

void usual_init(struct usual *usual, const struct generator_input *input,
                const struct launch_facts *facts);
/*
 * One case for a sketch, which never runs. Every integer is as in the timed shape, but those that are not
 * constants in `real` pass through gaia_unsettled().
 */
void usual_init_timed(struct usual *usual, const struct usual *real,
                      const struct contract *contract);
void usual_release(struct usual *usual);

#endif

/* One set of arguments on the host: random, or written out as an example. */
#ifndef GAIA_AGENT_FRONTEND_TEXT_SAMPLE_H
#define GAIA_AGENT_FRONTEND_TEXT_SAMPLE_H

#include "agent/frontend/text/manifest.h"
#include "eval/data/trial.h"

struct sample {
    const struct contract *contract;
    struct shape shape;
    void **args;    /* as a kernel's oracle takes them */
    size_t *counts; /* of elements; 1 for a scalar */
};

/* All zeros, apart from the scalars. */
void sample_init(struct sample *sample, const struct contract *contract, const struct shape *shape);
void sample_fill(struct sample *sample, enum style style, struct random *rng);
void sample_copy(struct sample *copy, const struct sample *sample);
void sample_release(struct sample *sample);

/* Replaces the outputs by those that the reading gives. */
int sample_run(struct sample *sample, const struct reading *reading, struct error *err);

/* One value of a parameter. */
double sample_value(const struct sample *sample, size_t parameter, size_t index);
/* Appends the label and "n=3 x=[1, 2, 3]": the outputs, or else the rest. Long arrays are cut. */
void sample_format(const struct sample *sample, const char *label, bool outputs, struct buf *out);

/* Whether two results agree within rounding. If not, `where` gets the first element that differs. */
bool sample_agrees(const struct sample *first, const struct sample *second, bool only_finite,
                   struct buf *where);

enum example_result {
    EXAMPLE_HOLDS,
    EXAMPLE_FAILS,
    EXAMPLE_MALFORMED,
};

/* Runs a line such as "x=[1, 2] -> y=[1, 3]". Unless it holds, `err` says what is wrong. */
enum example_result example_check(const char *written, const struct reading *reading,
                                  struct error *err);
int example_check_all(const struct strvec *examples, const struct reading *reading,
                      struct error *err);
/* Whether the numbers after the line's arrow all stand in `text`, in that order. */
bool example_is_quoted(const char *line, const char *text);

#endif

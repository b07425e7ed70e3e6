/* The Markdown that goes to and comes from a model. */
#ifndef GAIA_AGENT_MODEL_ANSWER_H
#define GAIA_AGENT_MODEL_ANSWER_H

#include "base/strvec.h"

/* `{0}` is an empty one. */
struct answer {
    struct buf prose;        /* all that is outside fenced blocks */
    struct strvec blocks;    /* the closed fenced blocks, in order */
    struct strvec languages; /* the word after each one's opening fence, or "" */
    bool unclosed;           /* a last block never ends */
};

void answer_parse(struct answer *answer, const char *text);
void answer_release(struct answer *answer);
/* The last block, or NULL if there is none or the answer ends inside one. */
const char *answer_code(const struct answer *answer);
/* Pushes what follows "LABEL:" on each line of prose that starts so, list marks and stars aside. */
void answer_labelled(const struct answer *answer, const char *label, struct strvec *values);
/* The same as one line, or NULL if there is none. Caller frees. */
char *answer_joined(const struct answer *answer, const char *label);

/* Appends `text` in a fence that nothing in it can close. */
void answer_add_fenced(struct buf *out, const char *language, const char *text);

#endif

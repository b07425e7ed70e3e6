/* The front end for a description in plain words, and for the manifest that is made from one. */
#ifndef GAIA_AGENT_FRONTEND_TEXT_TEXT_H
#define GAIA_AGENT_FRONTEND_TEXT_TEXT_H

#include "agent/frontend/frontend.h"

/* Fills the kernel and contract of `frontend`, whose toolchain is open, and adds to its report. */
int text_reference_load(struct frontend *frontend, const struct frontend_spec *spec,
                        struct error *err);

#endif

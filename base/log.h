/* Messages and progress on stderr. Each line starts with "gaia: " and is written in one piece. */
#ifndef GAIA_BASE_LOG_H
#define GAIA_BASE_LOG_H

#include "base/alloc.h"

void log_note(const char *fmt, ...) PRINTF_LIKE(1, 2);
void log_warning(const char *fmt, ...) PRINTF_LIKE(1, 2);
void log_error(const char *fmt, ...) PRINTF_LIKE(1, 2);
/* Printed only under GAIA_VERBOSE=1. */
void log_debug(const char *fmt, ...) PRINTF_LIKE(1, 2);

/* Reports a long job's progress, 0 to 1: a bar on a terminal, a line at each quarter in a log. */
void log_progress(double fraction, const char *fmt, ...) PRINTF_LIKE(2, 3);
void log_progress_end(void);

#endif

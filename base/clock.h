#ifndef GAIA_BASE_CLOCK_H
#define GAIA_BASE_CLOCK_H

/* Seconds on a clock that never goes back, for deadlines and durations. */
double clock_now(void);
/* May return early if a signal arrives. */
void clock_sleep(double seconds);

#endif

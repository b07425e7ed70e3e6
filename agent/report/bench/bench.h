/* Scores a folder of references, as AgentKernelArena does. docs/manual/pytorch.md explains the table. */
#ifndef GAIA_AGENT_REPORT_BENCH_BENCH_H
#define GAIA_AGENT_REPORT_BENCH_BENCH_H

#include "agent/job.h"

/* Fills a row in from a search. Where PyTorch can be timed beside the kernel, it is the baseline. */
void bench_score(json_t *row, const struct frontend *frontend, const struct tune_result *result,
                 const struct job *job);
/* Adds the totals of "tasks" to the results. */
void bench_sum_up(json_t *results);
void bench_format(const json_t *results, struct buf *out);

#endif

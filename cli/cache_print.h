/* How `gaia cache` shows the entries of a walk. */
#ifndef GAIA_CLI_CACHE_PRINT_H
#define GAIA_CLI_CACHE_PRINT_H

#include "cache/upkeep.h"

void cache_print_table(const struct cache *cache, struct walk *walk);
void cache_print_json(const struct cache *cache, struct walk *walk);
/* All fields but the report. */
void cache_print_fields(const struct cache *cache, struct walk *walk);
/* The tuned source, or else the report. */
void cache_print_block(struct walk *walk, bool source);

#endif

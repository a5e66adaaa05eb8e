/* Keeps a folder of the cache within 256 MiB, by removing the entries that were used longest ago.
 *
 * Each first digit of a key has a sixteenth of that, so a new entry is weighed against only a
 * sixteenth of the rest. Use is told by the file system's access times, which costs a cached job
 * nothing. No lock is needed: a removed entry stays loaded, and one that is missed is rebuilt. */
#ifndef OFFLOAD_CORE_CACHE_PRUNE_H
#define OFFLOAD_CORE_CACHE_PRUNE_H

#include "core/cache.h"

/* Makes room for an entry of `bytes`, and removes what killed processes have left. */
void cache_prune(const char *folder, CacheKey key, uint64_t bytes);

#endif

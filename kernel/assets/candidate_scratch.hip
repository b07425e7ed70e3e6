
// Scratch memory, for use without Gaia. Each launch reuses the blocks of the last one on its stream.
#ifndef GAIA_SCRATCH_SCOPE
#include <map>
#include <utility>

static thread_local int gaia_scratch_calls;
#define GAIA_SCRATCH_SCOPE gaia_scratch_calls = 0;

extern "C" {
static void *gaia_own_scratch(size_t bytes, hipStream_t stream)
{
    static thread_local std::map<std::pair<hipStream_t, int>, std::pair<void *, size_t>> blocks;
    std::pair<void *, size_t> &block = blocks[std::make_pair(stream, gaia_scratch_calls++)];
    if (!block.first || block.second < bytes) {
        (void)hipFree(block.first);
        if (hipMalloc(&block.first, bytes ? bytes : 1) != hipSuccess)
            block.first = nullptr;
        block.second = bytes;
    }
    return block.first;
}
}
#define gaia_scratch gaia_own_scratch
#endif

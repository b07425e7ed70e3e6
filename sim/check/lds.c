/*
 * Keeps the checks of LDS reads cheap. Between two barriers a kernel mostly reads tiles that nothing
 * writes, and that are wholly initialised; both can be told from a word with a bit for each block.
 */
#include "sim/check/state.h"

#define LOG_WORDS 32768
#define LEAST_BLOCK_SHIFT 6 /* a block is whole words of the map of written bytes */

/* In the log it is followed by `at`: one for each run, or for each lane unless all are in runs. */
struct logged_read {
    const struct inst *inst;
    uint64_t lanes;
    int32_t stride;
    uint32_t bias;
    uint32_t wave;
    uint8_t bytes;
    bool by_runs, after_waves;
} __attribute__((may_alias));

#define HEADER_WORDS (sizeof(struct logged_read) / sizeof(uint32_t))

void lds_attach(struct group *group)
{
    struct lds_state *state = &group->checks->lds;
    state->log = group->lds.size ? xmalloc(LOG_WORDS * sizeof(*state->log)) : NULL;
    state->block_shift = LEAST_BLOCK_SHIFT;
    while (group->lds.size > UINT64_C(64) << state->block_shift)
        state->block_shift++;
}

static bool is_complete(const struct region *lds, uint64_t begin, uint64_t end)
{
    for (; begin < end; begin += 64)
        if (~*(const loose_u64 *)(lds->written + begin / 8) &
            low_bits((unsigned)MIN(end - begin, 64)))
            return false;
    return true;
}

void lds_pass_barrier(struct group *group)
{
    struct lds_state *state = &group->checks->lds;
    FOR_ACTIVE (block, state->written & ~state->complete)
        if (is_complete(&group->lds, block << state->block_shift,
                        MIN((block + 1) << state->block_shift, group->lds.size)))
            state->complete |= UINT64_C(1) << block;
    state->logged = state->written = 0;
    state->used = 0;
}

VECTORISED static void replay_reads(struct group *group)
{
    struct lds_state *state = &group->checks->lds;
    struct access access = {.space = TRACE_LDS, .region = group->lds};
    for (const uint32_t *word = state->log; word < state->log + state->used;) {
        const struct logged_read *read = (const struct logged_read *)word;
        word += HEADER_WORDS;
        FOR_VECTORS (i, ROW) {
            u32x8 steps = (VECTOR_RAMP + (uint32_t)i % RUN) * (uint32_t)read->stride;
            if (read->by_runs)
                VECTOR_AT(access.at + i) = steps + word[i / RUN] + read->bias;
            else
                VECTOR_AT(access.at + i) = VECTOR_AT(word + i) + read->bias;
        }
        word += read->by_runs ? ROW / RUN : ROW;
        access.wave = &group->waves[read->wave];
        access.inst = read->inst;
        access.form.bytes = read->bytes;
        access.lanes = read->lanes;
        access.runs = read->by_runs ? read->lanes : 0;
        access.stride = read->stride;
        race_record_read(&access, read->after_waves);
    }
    state->logged = 0;
    state->used = 0;
}

INLINE uint64_t blocks_of(const struct access *access, const struct lds_state *state)
{
    uint64_t first = (uint64_t)access->lowest + access->bias;
    uint64_t last = access_end(access) - 1;
    return (UINT64_C(2) << (last >> state->block_shift)) -
           (UINT64_C(1) << (first >> state->block_shift));
}

INLINE void log_read(const struct access *access, struct lds_state *state)
{
    uint32_t *word = state->log + state->used;
    bool by_runs = access->runs == access->lanes;
    *(struct logged_read *)word = (struct logged_read){
        .inst = access->inst,
        .lanes = access->lanes,
        .stride = (int32_t)access->stride,
        .bias = (uint32_t)access->bias,
        .wave = access->wave->index,
        .bytes = access->form.bytes,
        .by_runs = by_runs,
        .after_waves = access->wave->checks->has_acquired,
    };
    if (by_runs) {
        for (size_t i = 0; i < ROW / RUN; i++)
            word[HEADER_WORDS + i] = access->at[i * RUN];
    } else {
        memcpy(word + HEADER_WORDS, access->at, sizeof(access->at));
    }
    state->used += HEADER_WORDS + (by_runs ? ROW / RUN : ROW);
}

VECTORISED void check_lds_read(const struct access *access)
{
    struct wave *wave = access->wave;
    struct lds_state *state = &wave->group->checks->lds;
    uint64_t blocks = blocks_of(access, state);
    if ((blocks & ~state->complete) || wave->checks->taint.any)
        taint_before_load(access);
    if (blocks & state->written) {
        race_read(access);
        return;
    }
    state->logged |= blocks;
    log_read(access, state);
    if (state->used + HEADER_WORDS + ROW > LOG_WORDS)
        replay_reads(wave->group);
}

void lds_before_update(const struct access *access)
{
    struct lds_state *state = &access->wave->group->checks->lds;
    uint64_t blocks = blocks_of(access, state);
    if (blocks & state->logged)
        replay_reads(access->wave->group);
    state->written |= blocks;
    /* It may store an uninitialised value. */
    if (access->wave->checks->taint.any)
        state->complete &= ~blocks;
}

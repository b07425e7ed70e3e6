/* Runs the integer arithmetic of every block once, as in each loop's first turn. Data are made up. */
#include "compiler/rewrite/sketch.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    MOST_TURNS = 256,
    TURNS_BY_DATA = 8,
    LINE_BYTES = 64,
    BANKS = 32,
};

enum source {
    FROM_LAUNCH = 1, /* its sizes, or the thread's place in it */
    FROM_DATA = 2,
};

struct number {
    int64_t value;
    unsigned sources;
};

enum operation {
    OTHER,
    ADD,
    SUBTRACT,
    MULTIPLY,
    AND,
    OR,
    XOR,
    LEFT,
    RIGHT,
    DIVIDE,
    REMAINDER,
    LEAST,
    MOST,
    EQUAL,
    UNEQUAL,
    BELOW,
    AT_MOST,
    ABOVE,
    AT_LEAST,
    COPY,
    SELECT,
    STEP,
    PHI,
    THREAD,
    BLOCK,
    UNSETTLED,
};

struct thread {
    const struct flow *flow;
    const uint8_t *operations;
    const struct sketch_place *place;
    struct number *numbers; /* by value */
};

static enum operation decode(const char *text)
{
    static const struct {
        enum operation operation;
        const char *pattern;
    } patterns[] = {
        {ADD, "add *"},
        {SUBTRACT, "sub *"},
        {MULTIPLY, "mul *"},
        {AND, "and *"},
        {OR, "or *"},
        {XOR, "xor *"},
        {LEFT, "shl *"},
        {RIGHT, "[al]shr *"},
        {DIVIDE, "[su]div *"},
        {REMAINDER, "[su]rem *"},
        {LEAST, "call *m.[su]min.*"},
        {MOST, "call *m.[su]max.*"},
        {EQUAL, "icmp* eq *"},
        {UNEQUAL, "icmp* ne *"},
        {BELOW, "icmp* [su]lt *"},
        {AT_MOST, "icmp* [su]le *"},
        {ABOVE, "icmp* [su]gt *"},
        {AT_LEAST, "icmp* [su]ge *"},
        {COPY, "[sz]ext *"},
        {COPY, "trunc *"},
        {COPY, "freeze *"},
        {COPY, "addrspacecast *"},
        {COPY, "bitcast *"},
        {COPY, "ptrtoint *"},
        {COPY, "inttoptr *"},
        {COPY, "call *.readfirstlane*"},
        {SELECT, "select *"},
        {STEP, "getelementptr *"},
        {PHI, "phi *"},
        {UNSETTLED, "call *@gaia_unsettled(*"},
        {THREAD, "call *.workitem.id.[xyz]*"},
        {BLOCK, "call *.workgroup.id.[xyz]*"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
        if (TEXT_MATCHES(text, patterns[i].pattern))
            return patterns[i].operation;
    return OTHER;
}

static struct number number_of(const struct thread *thread, const struct flow_operand *operand)
{
    return operand->value < thread->flow->value_count ? thread->numbers[operand->value]
                                                      : (struct number){operand->constant};
}

/* Widths and signs are ignored, since indices are seldom negative and seldom wrap. */
static uint64_t calculate(enum operation operation, int64_t a, int64_t b, int64_t c)
{
    uint64_t x = (uint64_t)a, y = (uint64_t)b;
    const uint64_t results[] = {
        [ADD] = x + y,
        [SUBTRACT] = x - y,
        [MULTIPLY] = x * y,
        [AND] = x & y,
        [OR] = x | y,
        [XOR] = x ^ y,
        [LEFT] = x << (y & 63),
        [RIGHT] = (uint64_t)(a >> (y & 63)),
        [DIVIDE] = b > 0 ? (uint64_t)(a / b) : 0,
        [REMAINDER] = b > 0 ? (uint64_t)(a % b) : 0,
        [LEAST] = a < b ? x : y,
        [MOST] = a < b ? y : x,
        [EQUAL] = a == b,
        [UNEQUAL] = a != b,
        [BELOW] = (a < b),
        [AT_MOST] = a <= b,
        [ABOVE] = (a > b),
        [AT_LEAST] = a >= b,
        [COPY] = x,
        [SELECT] = x & 1 ? y : (uint64_t)c,
    };
    return results[operation];
}

/* The value that comes from the block `from`, or else the least certain from before the phi's own. */
static struct number incoming(const struct thread *thread, const struct flow_instruction *phi,
                              size_t from)
{
    size_t own = thread->flow->blocks[phi->block].label, found = 0;
    struct number chosen = {0, FROM_DATA};
    for (size_t i = 0; i < phi->count; i++) {
        struct number number = number_of(thread, &phi->operands[i]);
        if ((from == FLOW_NONE ? phi->operands[i].from < own : phi->operands[i].from == from) &&
            (!found++ || number.sources > chosen.sources))
            chosen = number;
    }
    return chosen;
}

static struct number evaluate(const struct thread *thread, const struct flow_instruction *it)
{
    struct number first[3] = {0}, result = {0};
    uint64_t mixed = 0, sum = 0;
    for (size_t i = 0; i < it->count; i++) {
        struct number operand = number_of(thread, &it->operands[i]);
        if (i < ARRAY_SIZE(first))
            first[i] = operand;
        result.sources |= operand.sources;
        mixed = (mixed ^ (uint64_t)operand.value) * 0x9e3779b97f4a7c15U;
        sum += (uint64_t)operand.value * (uint64_t)it->operands[i].scale;
    }
    enum operation operation = thread->operations[it - thread->flow->instructions];
    const int64_t *position = operation == THREAD ? thread->place->thread : thread->place->block;
    if (operation == THREAD || operation == BLOCK)
        return (struct number){position[strstr(it->text, ".id.")[4] - 'x'], FROM_LAUNCH};
    if (operation == UNSETTLED)
        return (struct number){first[0].value, FROM_LAUNCH};
    if (operation == PHI)
        return incoming(thread, it, FLOW_NONE);
    if (operation == OTHER)
        return (struct number){(int64_t)(mixed >> 48), result.sources | FROM_DATA};
    result.value = (int64_t)(operation == STEP ? (uint64_t)first[1].value + sum
                                               : calculate(operation, first[0].value,
                                                           first[1].value, first[2].value));
    return result;
}

/* The caller frees its numbers. */
static struct thread run_thread(const struct sketch *sketch, const struct sketch_place *place)
{
    const struct flow *flow = &sketch->flow;
    struct thread thread = {flow, sketch->operations, place,
                            xcalloc(flow->value_count + 1, sizeof(struct number))};
    for (size_t i = 0; i < flow->argument_count; i++)
        thread.numbers[i] = (struct number){(int64_t)(i + 1) << 40, FROM_DATA};
    for (const struct flow_instruction *it = flow->instructions;
         it < flow->instructions + flow->count; it++)
        if (it->result != FLOW_NONE)
            thread.numbers[it->result] = evaluate(&thread, it);
    return thread;
}

static void take_turn(struct thread *thread, const struct flow_loop *loop)
{
    const struct flow *flow = thread->flow;
    for (const struct flow_instruction *it = flow->instructions;
         it < flow->instructions + flow->count; it++)
        if (it->result != FLOW_NONE && loop->holds[it->block])
            thread->numbers[it->result] =
                it->block == loop->header && flow_is(it, "phi")
                    ? incoming(thread, it, flow->blocks[loop->latch].label)
                    : evaluate(thread, it);
}

static struct sketch_turns count_turns(const struct sketch *sketch, const struct flow_loop *loop)
{
    static const struct sketch_place first;
    const struct flow *flow = &sketch->flow;
    const struct flow_block *latch = &flow->blocks[loop->latch];
    const struct flow_instruction *jump = &flow->instructions[latch->end - 1];
    struct sketch_turns turns = {TURNS_BY_DATA, .tests_data = true};
    if (latch->next_count != 2 || !flow_is(jump, "br"))
        return turns;
    struct thread thread = run_thread(sketch, &first);
    struct number test = number_of(&thread, jump->operands);
    for (turns.count = 1; turns.count < MOST_TURNS && !(test.sources & FROM_DATA) &&
                          latch->next[!(test.value & 1)] == loop->header;
         turns.count++) {
        take_turn(&thread, loop);
        test = number_of(&thread, jump->operands);
    }
    turns.is_fixed = !test.sources && turns.count < MOST_TURNS;
    turns.count = test.sources & FROM_DATA ? TURNS_BY_DATA : turns.count;
    turns.tests_data = false;
    for (jump = flow->instructions; jump < flow->instructions + flow->count; jump++)
        turns.tests_data |= loop->holds[jump->block] && flow_is(jump, "br") &&
                            number_of(&thread, jump->operands).sources & FROM_DATA;
    free(thread.numbers);
    return turns;
}

void sketch_init(struct sketch *sketch, const char *module)
{
    const struct flow *flow = &sketch->flow;
    flow_read(&sketch->flow, module);
    sketch->operations = xcalloc(flow->count + 1, sizeof *sketch->operations);
    for (size_t i = 0; i < flow->count; i++)
        sketch->operations[i] = (uint8_t)decode(flow->instructions[i].text);
    sketch->turns = xcalloc(flow->loop_count + 1, sizeof *sketch->turns);
    sketch->weights = xcalloc(flow->block_count + 1, sizeof *sketch->weights);
    for (size_t i = 0; i < flow->loop_count; i++)
        sketch->turns[i] = count_turns(sketch, &flow->loops[i]);
    for (size_t block = 0; block < flow->block_count; block++) {
        sketch->weights[block] = 1;
        for (size_t i = 0; i < flow->loop_count; i++)
            sketch->weights[block] *= flow->loops[i].holds[block] ? sketch->turns[i].count : 1;
    }
}

void sketch_release(struct sketch *sketch)
{
    flow_release(&sketch->flow);
    free(sketch->operations);
    free(sketch->turns);
    free(sketch->weights);
}

double sketch_maths_share(const struct sketch *sketch)
{
    const double exponential = 14, power = 100; /* instructions */
    double maths = 0, all = 1;
    for (size_t i = 0; i < sketch->flow.count; i++) {
        const struct flow_instruction *it = &sketch->flow.instructions[i];
        double weight = sketch->weights[it->block];
        bool is_whole = TEXT_MATCHES(it->text, "call *@llvm.exp.f32*");
        all += weight * (is_whole ? exponential : 1);
        if (is_whole || TEXT_MATCHES(it->text, "call *@llvm.*exp2.f32*"))
            maths += weight * exponential;
        else if (TEXT_MATCHES(it->text, "call *@llvm.frexp.f32*", "call *frexp.mant.f32*"))
            maths += weight * power;
    }
    return maths / all;
}

/* Whether no earlier lane's address is in the same run of `bytes`. */
static bool is_first_in(const uint64_t *addresses, size_t lane, unsigned bytes)
{
    for (size_t i = 0; i < lane; i++)
        if (addresses[i] / bytes == addresses[lane] / bytes)
            return false;
    return true;
}

/*
 * One address for all lanes is a scalar load. Otherwise the cache takes sixteen lanes a cycle if they are
 * neighbours, and else at most four, and the next cache gives it a line in two cycles.
 */
static double cache_cycles(const uint64_t *addresses, size_t count)
{
    double lines = 0, parted = 0;
    bool is_one = true, are_neighbours = true;
    for (size_t lane = 0; lane < count; lane++) {
        lines += is_first_in(addresses, lane, LINE_BYTES);
        parted += lane % 4 && is_first_in(addresses + lane / 4 * 4, lane % 4, LINE_BYTES);
        is_one &= addresses[lane] == addresses[0];
        are_neighbours &= lane % 4 == 0 || addresses[lane] - addresses[lane - 1] <= 4;
    }
    return is_one ? 1 : MAX(2 * lines, (are_neighbours ? 4 : 16) + parted / 2);
}

/* Beyond the two turns that half a wave of doubles needs. */
static double bank_conflicts(const uint64_t *addresses, size_t count)
{
    unsigned words[BANKS] = {0}, most = 2;
    for (size_t lane = 0; lane < count && lane < BANKS; lane++) {
        unsigned *bank = &words[addresses[lane] / 4 % BANKS];
        *bank += is_first_in(addresses, lane, 4);
        most = MAX(most, *bank);
    }
    return most - 2;
}

struct sketch_cost sketch_wave(const struct sketch *sketch, const struct sketch_place *places,
                               size_t count)
{
    const double arithmetic_cycles = 0.5;
    struct thread threads[SKETCH_LANES];
    struct sketch_cost cost = {1};
    for (size_t lane = 0; lane < count; lane++)
        threads[lane] = run_thread(sketch, &places[lane]);
    for (size_t i = 0; i < sketch->flow.count; i++) {
        int space;
        uint64_t addresses[SKETCH_LANES];
        const struct flow_operand *address = flow_address(&sketch->flow.instructions[i], &space);
        double weight = sketch->weights[sketch->flow.instructions[i].block];
        for (size_t lane = 0; address && lane < count; lane++)
            addresses[lane] = (uint64_t)number_of(&threads[lane], address).value;
        cost.cycles += weight * arithmetic_cycles;
        if (address && space <= SKETCH_GLOBAL)
            cost.traffic += weight * cache_cycles(addresses, count);
        if (address && space == SKETCH_SHARED)
            cost.conflicts += weight * bank_conflicts(addresses, count);
    }
    for (size_t lane = 0; lane < count; lane++)
        free(threads[lane].numbers);
    return cost;
}

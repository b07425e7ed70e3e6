#include "compiler/rewrite/flow.h"

#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

bool flow_is(const struct flow_instruction *instruction, const char *operation)
{
    const char *rest = text_after(instruction->text, operation);
    return rest && (*rest == ' ' || !*rest);
}

const struct flow_operand *flow_address(const struct flow_instruction *instruction, int *space)
{
    size_t at = flow_is(instruction, "load") || flow_is(instruction, "store");
    if (instruction->count <= at ||
        !(at || flow_is(instruction, "atomicrmw") || flow_is(instruction, "cmpxchg")))
        return NULL;
    const char *type = strstr(instruction->text, at ? ", ptr " : " ptr ");
    const char *number = type ? text_after(strchr(type, 'r'), "r addrspace(") : NULL;
    *space = number ? (int)strtol(number, NULL, 10) : 0;
    return &instruction->operands[at];
}

/* The end of a list's item: the next comma outside brackets, or the bracket that ends the list. */
static const char *item_end(const char *at)
{
    for (int depth = 0; *at && (depth || !strchr(",)]}>", *at)); at++)
        depth += !!strchr("([{<", *at) - !!strchr(")]}>", *at);
    return at;
}

/* What follows "NAME = " in the module, or "". */
static const char *definition(const struct flow *flow, const char *name, size_t length)
{
    for (size_t i = 0; i < flow->lines.count; i++) {
        const char *line = flow->lines.items[i];
        if (!strncmp(line, name, length) && text_starts_with(line + length, " = "))
            return line + length + strlen(" = ");
    }
    return "";
}

/* The type of an array's or a vector's elements, or NULL. */
static const char *element_type(const char *type)
{
    return strchr("[<", *type) && *type && isdigit((unsigned char)type[1]) && strchr(type, 'x')
               ? text_skip_space(strchr(type, 'x') + 1)
               : NULL;
}

/* Without padding. */
static int64_t type_size(const struct flow *flow, const char *type)
{
    if (element_type(type))
        return strtol(type + 1, NULL, 10) * type_size(flow, element_type(type));
    if (*type == '%') {
        size_t length = type[1] == '"' ? strcspn(type + 2, "\"") + 3 : strcspn(type, " ,]");
        int64_t size = 0;
        for (const char *at = strchr(definition(flow, type, length), '{'); at && *at && *at != '}';
             at = item_end(at + 1))
            size += type_size(flow, text_skip_space(at + 1));
        return size;
    }
    if (*type == 'i')
        return (strtol(type + 1, NULL, 10) + 7) / 8;
    return TEXT_MATCHES(type, "half*", "bfloat*") ? 2 : TEXT_MATCHES(type, "float*") ? 4 : 8;
}

static const char *find_value(const char *at, const char *end)
{
    while (at < end && !(*at == '%' && isdigit((unsigned char)at[1])))
        at++;
    return at < end ? at : NULL;
}

static struct flow_operand read_operand(const char *at, const char *end)
{
    const char *value = find_value(at, end), *word = end;
    while (word > at && word[-1] != ' ')
        word--;
    return (struct flow_operand){value ? strtoul(value + 1, NULL, 10) : FLOW_NONE,
                                 text_starts_with(word, "true") ? 1 : strtoll(word, NULL, 10)};
}

/* The first operand is the type of what the second points to, and the rest step into that. */
static void scale_indices(const struct flow *flow, struct flow_instruction *instruction)
{
    const int64_t member_bytes = 4;
    const char *type = strchr(instruction->text, ' ');
    while (TEXT_MATCHES(type, " inbounds *", " nuw *", " nusw *"))
        type = strchr(type + 1, ' ');
    type++;
    for (size_t i = 2; i < instruction->count; i++) {
        instruction->operands[i].scale = type ? type_size(flow, type) : member_bytes;
        type = type ? element_type(type) : NULL;
    }
}

static void read_operands(const struct flow *flow, struct flow_instruction *instruction)
{
    const char *at = instruction->text, *callee = strchr(at, '@');
    if (flow_is(instruction, "call") && callee && strchr(callee, '('))
        at = strchr(callee, '(') + 1;
    for (const char *end; *at && !TEXT_MATCHES(at, " !*", " align *"); at = end + 1) {
        end = item_end(at);
        const char *pair =
            flow_is(instruction, "phi") ? memmem(at, (size_t)(end - at), "[ ", 2) : NULL;
        struct flow_operand *operand = ARRAY_PUSH(instruction->operands, instruction->count);
        *operand = pair ? read_operand(pair, item_end(pair + 1)) : read_operand(at, end);
        if (pair)
            operand->from = read_operand(item_end(pair + 1), end).value;
        if (*end != ',')
            break;
    }
    if (flow_is(instruction, "getelementptr") && instruction->count > 1)
        scale_indices(flow, instruction);
}

static void add_block(struct flow *flow, size_t label)
{
    *ARRAY_PUSH(flow->blocks, flow->block_count) =
        (struct flow_block){label, flow->count, flow->count};
    flow->value_count = MAX(flow->value_count, label + 1);
}

static void add_instruction(struct flow *flow, const char *line)
{
    const char *text = *line == '%' && strstr(line, " = ") ? strstr(line, " = ") + 3 : line;
    struct flow_instruction *instruction = ARRAY_PUSH(flow->instructions, flow->count);
    *instruction = (struct flow_instruction){
        text_starts_with(text, "tail ") ? text + strlen("tail ") : text,
        text == line ? FLOW_NONE : strtoul(line + 1, NULL, 10), flow->block_count - 1};
    read_operands(flow, instruction);
    flow->blocks[instruction->block].end = flow->count;
    if (text != line)
        flow->value_count = MAX(flow->value_count, instruction->result + 1);
}

static void link_blocks(struct flow *flow)
{
    for (size_t i = 0; i < flow->count; i++) {
        struct flow_block *block = &flow->blocks[flow->instructions[i].block];
        for (const char *at = flow->instructions[i].text; (at = strstr(at, "label %")); at++)
            for (size_t to = 0; to < flow->block_count; to++)
                if (flow->blocks[to].label == strtoul(at + strlen("label %"), NULL, 10))
                    *ARRAY_PUSH(block->next, block->next_count) = to;
    }
}

/* Marks the blocks from which the latch is reached without passing the header. */
static bool *blocks_between(const struct flow *flow, size_t header, size_t latch)
{
    bool *holds = xcalloc(flow->block_count, sizeof *holds);
    holds[latch] = true;
    for (bool grew = true; grew;) {
        grew = false;
        for (size_t from = flow->block_count; from-- > 0;)
            for (size_t i = 0; i < flow->blocks[from].next_count && !holds[from]; i++) {
                size_t to = flow->blocks[from].next[i];
                grew |= holds[from] = holds[to] && to != header;
            }
    }
    return holds;
}

static unsigned number_after(const char *text, const char *key)
{
    return strstr(text, key) ? (unsigned)strtoul(strstr(text, key) + strlen(key), NULL, 10) : 0;
}

static struct flow_source read_source(const char *note)
{
    return (struct flow_source){number_after(note, "line: "), number_after(note, "column: ")};
}

/* Its life starts at its declaration. */
static void add_local(struct flow *flow, const struct flow_instruction *variable)
{
    for (const struct flow_instruction *it = variable; it < flow->instructions + flow->count;
         it++) {
        const char *note = strstr(it->text, "!dbg !");
        if (!note || !TEXT_MATCHES(it->text, "call *@llvm.lifetime.start*") ||
            it->operands[it->count - 1].value != variable->result)
            continue;
        note = strchr(note, ' ') + 1;
        *ARRAY_PUSH(flow->locals, flow->local_count) =
            (struct flow_local){type_size(flow, variable->text + strlen("alloca ")),
                                read_source(definition(flow, note, strcspn(note, ", ")))};
        return;
    }
}

static void read_loop_notes(const struct flow *flow, const char *name, struct flow_loop *loop)
{
    const char *list = strchr(definition(flow, name, strcspn(name, ", ")), '{');
    for (const char *at = list; at && (at = strchr(at + 1, '!'));) {
        const char *note = definition(flow, at, strcspn(at, ",}"));
        loop->is_unrolled |= TEXT_MATCHES(note, "*llvm.loop.unroll.disable*");
        if (!loop->source.line && strstr(note, "DILocation("))
            loop->source = read_source(note);
    }
}

/* A jump with a loop's notes goes back to the one target that every way to it passes. */
static void add_loop(struct flow *flow, size_t latch, const char *notes)
{
    for (size_t i = 0; i < flow->blocks[latch].next_count; i++) {
        size_t header = flow->blocks[latch].next[i];
        bool *holds = blocks_between(flow, header, latch);
        if (holds[0]) {
            free(holds);
            continue;
        }
        struct flow_loop *loop = ARRAY_PUSH(flow->loops, flow->loop_count);
        *loop = (struct flow_loop){header, latch, holds};
        read_loop_notes(flow, notes, loop);
        return;
    }
}

void flow_read(struct flow *flow, const char *module)
{
    *flow = (struct flow){0};
    strvec_split(&flow->lines, module, "\n");
    char **line = flow->lines.items;
    for (; line && *line && !TEXT_MATCHES(*line, "define *amdgpu_kernel*"); line++)
        if (TEXT_MATCHES(*line, "@* addrspace(3) global *"))
            flow->shared_bytes += type_size(flow, strstr(*line, ") global ") + strlen(") global "));
    if (!line || !*line)
        return;
    for (const char *at = *line, *end = strchr(at, '\0'); (at = find_value(at, end)); at++)
        flow->argument_count = strtoul(at + 1, NULL, 10) + 1;
    add_block(flow, flow->argument_count);
    for (line++; *line && **line != '}'; line++) {
        if (isdigit((unsigned char)**line))
            add_block(flow, strtoul(*line, NULL, 10));
        else if (!strchr("#;", **line))
            add_instruction(flow, *line);
    }
    link_blocks(flow);
    for (size_t i = 0; i < flow->count; i++) {
        const char *notes = strstr(flow->instructions[i].text, "!llvm.loop !");
        if (notes)
            add_loop(flow, flow->instructions[i].block, strchr(notes, ' ') + 1);
        if (flow_is(&flow->instructions[i], "alloca"))
            add_local(flow, &flow->instructions[i]);
    }
}

void flow_release(struct flow *flow)
{
    for (size_t i = 0; i < flow->count; i++)
        free(flow->instructions[i].operands);
    for (size_t i = 0; i < flow->block_count; i++)
        free(flow->blocks[i].next);
    for (size_t i = 0; i < flow->loop_count; i++)
        free(flow->loops[i].holds);
    free(flow->instructions);
    free(flow->blocks);
    free(flow->loops);
    free(flow->locals);
    strvec_release(&flow->lines);
}

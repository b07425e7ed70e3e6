#include "wrapper/guard_tables.h"

#include "base/text.h"
#include "kernel/tolerance.h"
#include "wrapper/object.h"

#include <string.h>
#include <sys/param.h>

static void emit_variables(const struct contract *contract, struct buf *out)
{
    static const char *const geometry[CONTRACT_GEOMETRY_COUNT] = {
        "grid.x", "grid.y", "grid.z", "block.x", "block.y", "block.z", "shared"};
    static const char *const loads[ELEMENT_COUNT] = {
        "(LOAD(uint8_t",  "(LOAD(int8_t",           "(LOAD(uint8_t",           "(LOAD(int16_t",
        "(LOAD(uint16_t", "(LOAD(int32_t",          "(LOAD(uint32_t",          "(LOAD(int64_t",
        "(LOAD(uint64_t", "from_f16(LOAD(uint16_t", "from_bf16(LOAD(uint16_t", "(LOAD(float",
        "(LOAD(double"};
    for (size_t i = 0; i < contract->variable_count; i++) {
        const struct variable *variable = &contract->variables[i];
        if (variable->kind == VARIABLE_GEOMETRY)
            buf_printf(out, "    long long v%zu = launch->%s;\n", i, geometry[i]);
        if (variable->kind != VARIABLE_SCALAR)
            continue;
        struct argument_slot slot =
            argument_map_slot(&contract->signature->map, (size_t)variable->parameter);
        buf_printf(out, "    %s v%zu = %s, %zu, %zu));\n",
                   element_is_float(variable->element) ? "double" : "long long", i,
                   loads[variable->element], slot.argument, slot.offset + variable->offset);
    }
}

static size_t let_count(const struct contract *contract)
{
    size_t count = 0;
    for (size_t i = 0; i < contract->variable_count; i++)
        count += contract->variables[i].kind == VARIABLE_LET;
    return count;
}

static size_t variable_count(const struct signature *signature)
{
    size_t count = 0;
    for (size_t i = 0; i < signature->count; i++)
        count += signature->parameters[i].length > 0;
    return count;
}

/* Whether it is a pointer that a launch shows. */
static bool is_buffer(const struct signature *signature, size_t parameter)
{
    return signature->parameters[parameter].is_pointer &&
           !argument_map_slot(&signature->map, parameter).is_targets;
}

/* How many buffers come before `parameter`, which is its place in the guard's tables. */
static size_t buffer_index(const struct signature *signature, size_t parameter)
{
    size_t index = 0;
    for (size_t i = 0; i < parameter; i++)
        index += is_buffer(signature, i);
    return index;
}

/* Whether a launch shows the rows of a buffer's ties. */
static bool shows_ties(const struct contract *contract, const struct contract_buffer *buffer)
{
    const struct contract_ties *ties = &buffer->ties;
    const struct expr *keys = ties->is_stated ? contract->buffers[ties->keys].length : NULL;
    return keys && buffer->length && is_buffer(contract->signature, (size_t)ties->keys) &&
           contract_is_visible(contract, keys) && contract_is_visible(contract, buffer->length) &&
           (!ties->row || contract_is_visible(contract, ties->row));
}

static void emit_check(const struct contract *contract, size_t index, struct buf *out)
{
    const struct signature *signature = contract->signature;
    buf_printf(out,
               "static const char *check_%zu(const struct launch *launch, long *lets, "
               "struct span *spans)\n{\n",
               index);
    emit_variables(contract, out);
    contract_emit_checks(contract, out);
    for (size_t i = 0, let = 0; i < contract->variable_count; i++)
        if (contract->variables[i].kind == VARIABLE_LET)
            buf_printf(out, "    lets[%zu] = v%zu;\n", let++, i);
    for (size_t i = 0; i < signature->count; i++) {
        const struct expr *length = contract->buffers[i].length;
        if (!is_buffer(signature, i))
            continue;
        buf_printf(out, "    spans[%zu].count = ", buffer_index(signature, i));
        if (length && contract_is_visible(contract, length))
            contract_emit(length, out);
        else
            buf_puts(out, "-1");
        const struct contract_ties *ties = &contract->buffers[i].ties;
        if (shows_ties(contract, &contract->buffers[i])) {
            buf_printf(out, ", spans[%zu].key_row = ", buffer_index(signature, i));
            contract_emit(ties->row ? ties->row : contract->buffers[ties->keys].length, out);
        }
        buf_puts(out, ";\n");
    }
    buf_puts(out, "    return 0;\n}\n");
}

/* A function that returns why a launch's numbers are outside a contract. */
static void emit_test(const struct contract *contract, const char *name, struct buf *out)
{
    buf_printf(out, "static const char *%s(const struct launch *launch)\n{\n", name);
    emit_variables(contract, out);
    contract_emit_checks(contract, out);
    buf_puts(out, "    return 0;\n}\n");
}

static bool is_number(const struct variable *variable)
{
    return variable->kind == VARIABLE_GEOMETRY ||
           (variable->kind == VARIABLE_SCALAR && !element_is_float(variable->element));
}

static void emit_numbers(const struct contract *contract, size_t index, struct buf *out)
{
    buf_printf(out, "static void read_numbers_%zu(const struct launch *launch, long long *to)\n{\n",
               index);
    emit_variables(contract, out);
    for (size_t i = 0; i < contract->variable_count; i++)
        if (is_number(&contract->variables[i]))
            buf_printf(out, "    *to++ = v%zu;\n", i);
    buf_printf(out, "}\nstatic const char *const number_names_%zu[] = {", index);
    for (size_t i = 0; i < contract->variable_count; i++) {
        if (is_number(&contract->variables[i])) {
            text_add_c_string(out, contract->variables[i].name);
            buf_puts(out, ", ");
        }
    }
    buf_puts(out, "};\n");
}

static void emit_aliases(const struct contract *contract, size_t index, struct buf *out)
{
    buf_printf(out, "static bool may_alias_%zu(size_t a, size_t b)\n{\n    return false", index);
    for (size_t i = 0; i < contract->alias_count; i++) {
        size_t a = buffer_index(contract->signature, (size_t)contract->aliases[i].first);
        size_t b = buffer_index(contract->signature, (size_t)contract->aliases[i].second);
        buf_printf(out, " || (a == %zu && b == %zu)", a < b ? a : b, a < b ? b : a);
    }
    buf_puts(out, ";\n}\n");
}

static void emit_field(const struct guard_variant *variant, int parameter,
                       const struct field *field, struct buf *out)
{
    static const char *const kinds[ELEMENT_COUNT] = {[ELEMENT_F16] = "F16",
                                                     [ELEMENT_BF16] = "BF16",
                                                     [ELEMENT_F32] = "F32",
                                                     [ELEMENT_F64] = "F64"};
    const struct contract *contract = &variant->contract;
    bool is_single =
        field->element == ELEMENT_F64 &&
        strvec_contains(&variant->singles, contract->signature->parameters[parameter].name);
    enum element precision = is_single ? ELEMENT_F32 : field->element;
    struct tolerance one = tolerance_of(contract, parameter, precision, 1);
    struct tolerance four = tolerance_of(contract, parameter, precision, 4);
    /* Both relative terms rise in step with the square root of the number of terms. */
    buf_printf(out, "{NUMBER_%s, %zu, %zu, %d, %a, %a, %a, %a, %a, %a}, ",
               kinds[field->element] ? kinds[field->element] : "INTEGER", field->offset,
               element_size(field->element), one.exact, one.atol, one.rtol, four.rtol - one.rtol,
               one.floor, four.floor - one.floor,
               one.stated || four.rtol == one.rtol ? 0 : tolerance_roundoff(precision) / 4);
}

static const char *use_of(const struct contract *contract, size_t index)
{
    const struct parameter *parameter = &contract->signature->parameters[index];
    const struct contract_buffer *buffer = &contract->buffers[index];
    bool is_unordered = buffer->ties.is_stated && !shows_ties(contract, buffer);
    if (buffer->is_null || parameter->is_const)
        return buffer->is_null ? "NULL" : "INPUT";
    return buffer->sum || buffer->unordered  ? "SUM"
           : buffer->scratch || is_unordered ? "SCRATCH"
                                             : "OUTPUT";
}

static void emit_buffers(const struct guard_variant *variant, size_t index, struct buf *out)
{
    const struct contract *contract = &variant->contract;
    buf_printf(out, "static const struct buffer buffers_%zu[] = {\n", index);
    for (size_t i = 0; i < contract->signature->count; i++) {
        const struct parameter *parameter = &contract->signature->parameters[i];
        struct argument_slot slot = argument_map_slot(&contract->signature->map, i);
        if (!is_buffer(contract->signature, i))
            continue;
        buf_puts(out, "    {");
        text_add_c_string(out, parameter->name);
        buf_printf(out, ", %zu, %zu, USE_%s, %zu, %zu, (const struct field[]){", slot.argument,
                   slot.offset, use_of(contract, i), parameter->align, parameter->size);
        for (size_t j = 0; j < parameter->field_count; j++)
            emit_field(variant, (int)i, &parameter->fields[j], out);
        buf_printf(out, "}, %zu", parameter->field_count);
        const struct contract_ties *ties = &contract->buffers[i].ties;
        if (shows_ties(contract, &contract->buffers[i]))
            buf_printf(out, ", TIES_%s, %zu", ties->is_indexed ? "INDEXES" : "RUNS",
                       buffer_index(contract->signature, (size_t)ties->keys));
        buf_puts(out, "},\n");
    }
    buf_puts(out, "};\n");
}

static void emit_argument_bytes(const struct signature *signature, size_t index, struct buf *out)
{
    buf_printf(out, "static const size_t argument_bytes_%zu[] = {", index);
    size_t own = signature_argument_count(signature);
    for (size_t i = 0; i < own + variable_count(signature); i++)
        buf_printf(out, "%zu, ", i < own ? signature_argument_size(signature, i) : sizeof(void *));
    buf_puts(out, "};\n");
}

/* `name` becomes the address of a symbol of the user's object, even a local one. */
static void emit_binding(const char *name, const char *symbol, struct buf *out)
{
    buf_printf(out, "extern char %s[] __asm__(\"" OBJECT_BIND_PREFIX "\" ", name);
    text_add_c_string(out, symbol);
    buf_puts(out, ");\n");
}

static void emit_device_variables(const struct argument_map *map, size_t index, struct buf *out)
{
    SCOPED(buf) names = {0};
    for (size_t i = 0; i < map->count; i++) {
        if (!map->slots[i].variable)
            continue;
        SCOPED_TEXT *name = xasprintf("variable_%zu_%zu", index, i);
        emit_binding(name, map->slots[i].variable, out);
        buf_printf(&names, "%s, ", name);
    }
    buf_printf(out, "static const void *const variables_%zu[] = {%s};\n", index, buf_str(&names));
}

/* A candidate takes the parameters, which the guard picks out of the arguments. */
static void emit_unpacking(const struct contract *contract, const struct guard_code *code,
                           struct buf *out)
{
    const struct argument_map *map = &contract->signature->map;
    buf_printf(out,
               "static int gaia_unpack_%1$s(void **args, void *stream)\n{\n"
               "    return gaia_entry_%1$s((void *[]){",
               code->suffix);
    for (const struct argument_slot *slot = map->slots; slot < map->slots + map->count; slot++)
        if (slot->is_targets)
            buf_puts(out, "&(void *){0}, ");
        else
            buf_printf(out, "(char *)args[%zu] + %zu, ", slot->argument, slot->offset);
    for (size_t i = 0; i < let_count(contract); i++)
        buf_printf(out, "args[%zu], ",
                   map->argument_count + variable_count(contract->signature) + i);
    buf_puts(out, "}, stream);\n}\n");
}

static void declare_code(const struct guard_code *code, struct buf *out)
{
    buf_printf(out, "int gaia_entry_%1$s(void **, void *);\nvoid gaia_register_%1$s(void);\n",
               code->suffix);
}

static void emit_code(const struct guard_code *code, bool unpacks, struct buf *out)
{
    buf_printf(out, "{gaia_%s_%s, %s%s, %d}", unpacks ? "unpack" : "entry", code->suffix,
               code->has_kernels ? "gaia_register_" : "gaia_nothing",
               code->has_kernels ? code->suffix : "", code->uses_scratch);
}

static void emit_candidates(const struct guard_row *row, size_t index, struct buf *out)
{
    const struct guard_variant *variant = row->variant;
    size_t count = variant->candidate_count + variant->twin_count;
    bool unpacks = variant->contract.signature->map.text != NULL;
    for (size_t i = 0; i < count; i++) {
        declare_code(&row->candidates[i], out);
        if (unpacks)
            emit_unpacking(&variant->contract, &row->candidates[i], out);
    }
    buf_printf(out, "static struct candidate candidates_%zu[] = {\n", index);
    for (size_t i = 0; i < count; i++) {
        buf_puts(out, "    {");
        emit_code(&row->candidates[i], unpacks, out);
        buf_printf(out, ", \"%s\"},\n", hash_hex(variant->candidates[i].source).text);
    }
    buf_puts(out, "};\n");
}

/* A verdict for a candidate that is no longer carried is left out, so its class is tried again. */
static void emit_known(const struct guard_variant *variant, size_t index, struct buf *out)
{
    buf_printf(out, "static const struct known_verdict known_%zu[] = {\n", index);
    const json_t *trial;
    for (size_t i = 0; (trial = json_array_get(variant->trials, i)); i++) {
        const char *source = json_get_text(trial, "choice"), *class = json_get_text(trial, "class");
        int choice = (int)variant->candidate_count - 1;
        while (choice >= 0 &&
               !text_equal(hash_hex(variant->candidates[choice].source).text, source))
            choice--;
        if (!json_get_text(trial, "gpu") || !class || strlen(class) != 16 ||
            strspn(class, "0123456789abcdef") != 16 || (source && choice < 0))
            continue;
        buf_puts(out, "    {");
        text_add_c_string(out, json_get_text(trial, "gpu"));
        buf_printf(out, ", 0x%s, %d},\n", class, choice);
    }
    buf_puts(out, "};\n");
}

static void emit_text(const char *member, const char *text, struct buf *out)
{
    if (!text)
        return;
    buf_printf(out, " .%s = ", member);
    text_add_c_string(out, text);
    buf_putc(out, ',');
}

static void emit_variant(const struct guard_row *row, size_t index, struct buf *out)
{
    const struct guard_variant *variant = row->variant;
    buf_puts(out, "        {");
    emit_text("target", variant->target, out);
    emit_text("absent", variant->absent, out);
    if (!variant->absent) {
        emit_text("untriable", variant->untriable, out);
        buf_printf(out, " .candidate_count = %zu, .has_twins = %d,", variant->candidate_count,
                   variant->twin_count > 0);
        emit_text("key", hash_hex(variant->kernel->key).text, out);
        if (variant->entry_id)
            buf_printf(out, " .entry_id = id_%zu + sizeof \"gaia-entry\",", index);
        else
            emit_text("entry_id", "", out);
        emit_text("name", hash_hex(variant->name).text, out);
        if (variant->region.signature)
            buf_printf(out, " .check_region = check_region_%zu,", index);
        buf_printf(out,
                   " TABLES(%zu), .let_count = %zu, .first_is_winner = %d, .is_measured = %d, "
                   ".instruments = &instruments_%s",
                   index, let_count(&variant->contract), variant->first_is_winner,
                   variant->is_measured, row->instruments.suffix);
    }
    buf_puts(out, "},\n");
}

static void emit_member(const struct guard_member *member, const char *name, bool *is_wired,
                        struct buf *out)
{
    const struct signature *signature = &member->kernel->signature;
    SCOPED_TEXT *test = xasprintf("check_%s", name);
    if (member->call == GUARD_LAUNCH)
        emit_binding(name, member->kernel->symbol, out);
    emit_test(member->contract, test, out);
    buf_printf(out, "static const struct wire wires_%s[] = {", name);
    for (size_t i = 0; i < signature->count + CONTRACT_GEOMETRY_COUNT; i++) {
        int parameter = member->parameters[i];
        if (parameter < 0) {
            buf_puts(out, "{0}, ");
            continue;
        }
        buf_printf(out, "{%d, %zu, %d}, ", parameter,
                   i < signature->count ? signature_argument_size(signature, i) : sizeof(uint32_t),
                   !is_wired[parameter]);
        is_wired[parameter] = true;
    }
    buf_puts(out, "};\n");
}

static char *name_rest(const struct guard_row *rows, size_t index)
{
    const struct guard_sequence *rest = rows[index].variant->sequence->rest;
    for (size_t i = 0; rest && i < index; i++)
        if (rows[i].variant->sequence && text_equal(rows[i].variant->sequence->hook, rest->hook))
            return xasprintf("handle_%zu", i);
    return xstrdup("0");
}

static void emit_sequence(const struct guard_row *rows, size_t index, struct buf *out)
{
    const struct guard_variant *variant = rows[index].variant;
    SCOPED_TEXT *rest = name_rest(rows, index);
    static const char *const macros[GUARD_CALL_COUNT] = {"HOLD", "HOLD_FILL", "HOLD_ASYNC_FILL"};
    const struct guard_sequence *sequence = variant->sequence;
    bool is_wired[GUARD_MAX_ARGUMENTS] = {0};
    SCOPED(buf) members = {0};
    for (size_t i = 0; i < sequence->count; i++) {
        SCOPED_TEXT *name = xasprintf("member_%zu_%zu", index, i);
        const struct guard_member *member = &sequence->members[i];
        const struct signature *signature = &member->kernel->signature;
        bool is_fill = member->call != GUARD_LAUNCH;
        emit_member(member, name, is_wired, out);
        buf_printf(&members, "{%s, check_%s, %zu, wires_%s, %zu, %d}, ", is_fill ? "0" : name, name,
                   signature->count, name, is_fill ? signature->parameters[0].size : 0,
                   member->call == GUARD_ASYNC_FILL);
    }
    buf_printf(out,
               "static const struct sequence handle_%zu[] = {{(const struct member[]){%s}, %zu, "
               "%zu, %d, %s}};\n",
               index, buf_str(&members), sequence->count, variant->kernel->signature.count,
               sequence->has_dead_buffer, rest);
    for (size_t i = 0; i + 1 < sequence->count; i++)
        buf_printf(out, "%s(%s_%zu, *handle_%zu, %zu)\n", macros[sequence->members[i].call],
                   sequence->hook, i, index, i);
}

/* Whether two rows are one kernel, or one sequence, on different targets. */
static bool is_same_kernel(const struct guard_row *a, const struct guard_row *b)
{
    const struct guard_sequence *first = a->variant->sequence, *second = b->variant->sequence;
    return first && second ? text_equal(first->hook, second->hook)
                           : text_equal(a->variant->kernel->symbol, b->variant->kernel->symbol);
}

static bool is_first_of_kernel(const struct guard_row *rows, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (is_same_kernel(&rows[i], &rows[index]))
            return false;
    return true;
}

static void emit_declarations(const struct guard_row *rows, size_t index, struct buf *out)
{
    const struct guard_variant *variant = rows[index].variant;
    SCOPED_TEXT *handle = xasprintf("handle_%zu", index);
    if (!variant->sequence)
        emit_binding(handle, variant->kernel->symbol, out);
    else if (is_first_of_kernel(rows, index))
        emit_sequence(rows, index, out);
    if (variant->entry_id) {
        buf_printf(out,
                   "static const char id_%zu[] __attribute__((used, retain)) = \"gaia-entry:\" ",
                   index);
        text_add_c_string(out, variant->entry_id);
        buf_puts(out, ";\n");
    }
    if (variant->absent)
        return;
    const struct guard_code *instruments = &rows[index].instruments;
    size_t first = 0;
    while (!text_equal(rows[first].instruments.suffix, instruments->suffix))
        first++;
    if (first == index) {
        declare_code(instruments, out);
        buf_printf(out, "static struct code instruments_%s = ", instruments->suffix);
        emit_code(instruments, false, out);
        buf_puts(out, ";\n");
    }
    emit_check(&variant->contract, index, out);
    SCOPED_TEXT *region = xasprintf("check_region_%zu", index);
    if (variant->region.signature)
        emit_test(&variant->region, region, out);
    emit_numbers(&variant->contract, index, out);
    emit_aliases(&variant->contract, index, out);
    emit_buffers(variant, index, out);
    emit_argument_bytes(variant->contract.signature, index, out);
    emit_device_variables(&variant->contract.signature->map, index, out);
    emit_candidates(&rows[index], index, out);
    emit_known(variant, index, out);
}

static void emit_kernel(const struct guard_row *rows, size_t count, size_t index, struct buf *out)
{
    if (!is_first_of_kernel(rows, index))
        return;
    size_t members = 0;
    buf_puts(out, "    {");
    text_add_c_string(out, rows[index].variant->kernel->name);
    buf_printf(out, ", handle_%zu, (struct variant[]){\n", index);
    for (size_t i = index; i < count; i++) {
        if (is_same_kernel(&rows[i], &rows[index])) {
            emit_variant(&rows[i], i, out);
            members++;
        }
    }
    buf_printf(out, rows[index].variant->sequence ? "    }, %zu, handle_%zu},\n" : "    }, %zu},\n",
               members, index);
}

int guard_tables_format(const struct guard_row *rows, size_t count, struct buf *out,
                        struct error *err)
{
    for (size_t i = 0; i < count; i++) {
        const struct guard_variant *variant = rows[i].variant;
        const struct signature *signature = variant->contract.signature;
        if (!variant->absent &&
            MAX(signature->count, signature_argument_count(signature) + variable_count(signature)) +
                    let_count(&variant->contract) >
                GUARD_MAX_ARGUMENTS)
            return error_set(err, ERROR_UNSUPPORTED, "'%s' has more than %d parameters",
                             variant->kernel->name, GUARD_MAX_ARGUMENTS);
        emit_declarations(rows, i, out);
    }
    buf_puts(out, "struct kernel gaia_kernels[] = {\n");
    for (size_t i = 0; i < count; i++)
        emit_kernel(rows, count, i, out);
    buf_puts(out, "};\nconst size_t gaia_kernel_count = COUNT(gaia_kernels);\n");
    return 0;
}

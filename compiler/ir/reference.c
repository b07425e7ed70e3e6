#include "compiler/ir/reference.h"

#include "compiler/codegen/codegen.h"

#include <stdlib.h>
#include <string.h>

void ir_reference_signature(const struct ir *ir, struct signature *signature)
{
    for (size_t i = 0; i < ir->parameter_count; i++) {
        const struct ir_tensor *tensor = ir->tensors[i];
        signature_add(signature, tensor->name, tensor->type, tensor->role != IR_ROLE_SCALAR,
                      tensor->role == IR_ROLE_INPUT);
    }
}

int ir_reference_contract(const struct ir *ir, const struct signature *signature,
                          const char *clauses, struct contract *contract, struct error *err)
{
    SCOPED(buf) lengths = {0};
    for (size_t i = 0; i < ir->parameter_count; i++) {
        if (ir->tensors[i]->role == IR_ROLE_SCALAR)
            continue;
        buf_printf(&lengths, "%s[", ir->tensors[i]->name);
        ir_format_node(ir_length(ir->pool, ir->tensors[i]), &lengths);
        buf_puts(&lengths, "] ");
    }
    const char *texts[] = {buf_str(&lengths), ir->clauses, clauses ? clauses : ""};
    const char *labels[] = {"the extents", "the contract", "--contract"};
    int status = 0;
    contract_init(contract, signature);
    for (size_t i = 0; i < ARRAY_SIZE(texts) && status == 0; i++) {
        contract_begin_override(contract);
        status = contract_add(contract, texts[i], (struct position){labels[i], 1, 1}, err);
    }
    return status < 0 ? -1 : contract_finish(contract, false, err);
}

bool ir_reference_is_appended(const struct variable *variable)
{
    return variable->kind == VARIABLE_LET ||
           (variable->kind == VARIABLE_SCALAR && strpbrk(variable->name, ".["));
}

int ir_reference_variable(const struct ir *ir, const struct contract *contract, size_t parameter)
{
    size_t next_appended = contract->signature->count;
    for (size_t i = 0;
         i < contract->variable_count && ir->tensors[parameter]->role == IR_ROLE_SCALAR; i++) {
        const struct variable *variable = &contract->variables[i];
        if (ir_reference_is_appended(variable)
                ? next_appended++ == parameter
                : variable->kind == VARIABLE_SCALAR && (size_t)variable->parameter == parameter)
            return (int)i;
    }
    return -1;
}

double *ir_reference_scalars(const struct ir *ir, const struct contract *contract,
                             const struct shape *shape)
{
    double *scalars = xcalloc(ir->parameter_count, sizeof *scalars);
    for (size_t i = 0; i < ir->parameter_count; i++) {
        int variable = ir_reference_variable(ir, contract, i);
        scalars[i] = variable < 0 ? 0 : shape->values[variable].f;
    }
    return scalars;
}

void ir_reference_work(const struct ir *ir, const struct contract *contract,
                       const struct shape *shape, struct kernel_work *work)
{
    double *scalars = ir_reference_scalars(ir, contract, shape);
    *work = ir_analyse(ir, scalars);
    work->element = ELEMENT_F32;
    for (size_t i = ir->parameter_count; i-- > 0;)
        if (ir->tensors[i]->role == IR_ROLE_INPUT && element_is_float(ir->tensors[i]->type))
            work->element = ir->tensors[i]->type;
    free(scalars);
}

static void find_work(const struct kernel *kernel, const struct contract *contract,
                      const struct shape *shape, struct kernel_work *work)
{
    ir_reference_work(kernel->body, contract, shape, work);
}

static int interpret(const struct kernel *kernel, const struct contract *contract,
                     const struct shape *shape, void *const *args, struct error *err)
{
    if (ir_interpret(kernel->body, args, err) == 0)
        return 0;
    SCOPED(buf) text = {0};
    contract_format_shape(contract, shape, &text);
    error_prefix(err, "at %s", buf_str(&text));
    return -1;
}

static void release_ir(void *body)
{
    ir_free(body);
}

void ir_reference_adopt(struct kernel *kernel, struct ir *ir)
{
    kernel->body = ir;
    kernel->release_body = release_ir;
    kernel->work = find_work;
}

int ir_reference_load(const char *ir_text, const char *clauses, const struct gpu *gpu,
                      struct kernel *kernel, struct contract *contract, struct error *err)
{
    struct ir *ir = ir_parse(ir_text, err);
    if (!ir)
        return -1;
    *kernel = (struct kernel){.name = xstrdup(ir->name),
                              .source = xstrdup(ir_text),
                              .ir_text = xstrdup(ir_text),
                              .baseline_label = xstrdup("one operation at a time"),
                              .oracle = interpret};
    ir_reference_adopt(kernel, ir);
    for (size_t i = 0; i < ir->parameter_count; i++)
        if (ir->tensors[i]->viewed || ir->tensors[i]->contents)
            return error_set(err, ERROR_INPUT,
                             "'%s' is a view or a table, which only a lifted kernel may have",
                             ir->tensors[i]->name);
    ir_reference_signature(ir, &kernel->signature);
    if (ir_reference_contract(ir, &kernel->signature, clauses, contract, err) < 0)
        return -1;
    /* The contract is no part of a key. */
    struct buf text = {0};
    struct ir bare = *ir;
    bare.clauses = "";
    ir_format(&bare, &text);
    kernel->key = hash_bytes(text.data, text.len);
    kernel->key_text = buf_detach(&text);
    int status = codegen_baseline(ir_text, contract, gpu, &text, err);
    kernel->baseline = buf_detach(&text);
    return status;
}

/* A PyTorch extension around a kernel's C entry point. */
#include "agent/frontend/torch/torch.h"

#include "base/asset.h"
#include "base/file.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

struct binding {
    struct buf usage, take, sizes, check, make, arguments, size_names;
    struct strvec known; /* the sizes that have been read from a tensor */
    size_t tensors;
};

static void list_extents(const json_t *shape, struct buf *out)
{
    buf_putc(out, '{');
    for (size_t i = 0; i < json_array_size(shape); i++)
        buf_printf(out, "%s%s", i ? ", " : "", json_string_value(json_array_get(shape, i)));
    buf_putc(out, '}');
}

static void add_tensor(struct binding *binding, const struct signature *signature,
                       const json_t *tensor, const char *padding)
{
    const json_t *shape = json_object_get(tensor, "shape");
    const char *name = json_get_text(tensor, "name");
    size_t number = binding->tensors++;
    buf_printf(&binding->usage, "%s%s", number ? ", " : "", name);
    buf_printf(&binding->take, "    call.take(\"%s\", \"%s\", %zu, %s);\n", name,
               json_get_text(tensor, "type"), json_array_size(shape), padding);
    for (size_t axis = 0; axis < json_array_size(shape); axis++) {
        const char *extent = json_string_value(json_array_get(shape, axis));
        if (signature_find(signature, extent) >= 0 && strvec_push_unique(&binding->known, extent))
            buf_printf(&binding->sizes, "    const long %s = call.tensors[%zu].sizes[%zu];\n",
                       extent, number, axis);
    }
    buf_printf(&binding->check, "    call.expect(%zu, ", number);
    list_extents(shape, &binding->check);
    buf_puts(&binding->check, ");\n");
}

static struct binding make_binding(const struct frontend *frontend)
{
    const json_t *interface = json_object_get(frontend->report, "pytorch");
    const struct signature *signature = &frontend->kernel.signature;
    const char *side = json_get_text(interface, "padding"), *groups[] = {"inputs", "weights"};
    const char *padding = text_equal(side, "leading")    ? "LEADING"
                          : text_equal(side, "trailing") ? "TRAILING"
                                                         : "EXACT";
    struct binding binding = {0};
    for (size_t group = 0; group < ARRAY_SIZE(groups); group++) {
        const json_t *list = json_object_get(interface, groups[group]);
        for (size_t i = 0; i < json_array_size(list); i++)
            add_tensor(&binding, signature, json_array_get(list, i), group ? "EXACT" : padding);
    }
    const json_t *outputs = json_object_get(interface, "outputs");
    for (size_t i = 0; i < json_array_size(outputs); i++) {
        const json_t *output = json_array_get(outputs, i);
        buf_printf(&binding.make, "    call.make(\"%s\", ", json_get_text(output, "type"));
        list_extents(json_object_get(output, "shape"), &binding.make);
        buf_printf(&binding.make, ", %s);\n", padding);
    }
    for (size_t i = 0; i < signature->count; i++) {
        if (signature->parameters[i].is_pointer) {
            buf_printf(&binding.arguments, "gaia_pointer{call.tensors[%zu].data}, ", i);
            continue;
        }
        buf_printf(&binding.arguments, "%s, ", signature->parameters[i].name);
        buf_printf(&binding.size_names, "%s%s", binding.size_names.len ? ", " : "",
                   signature->parameters[i].name);
    }
    return binding;
}

void torch_extension(const struct frontend *frontend, const char *entry, const char *path,
                     const char *source, struct buf *out)
{
    struct binding binding = make_binding(frontend);
    char *count = xasprintf("%zu", binding.tensors), *module = xstrdup(path_base(path));
    module[strlen(module) - strlen(path_extension(path))] = '\0';
    for (char *c = module; *c; c++)
        *c = (char)(isascii(*c) && isalnum(*c) ? *c : '_');
    asset_expand(out, "agent/frontend/torch/assets/extension.hip", "SOURCE", source, "ENTRY", entry,
                 "MODULE", module, "COUNT", count, "USAGE", buf_str(&binding.usage), "TAKE",
                 buf_str(&binding.take), "SIZES", buf_str(&binding.sizes), "CHECK",
                 buf_str(&binding.check), "MAKE", buf_str(&binding.make), "SIZE_NAMES",
                 buf_str(&binding.size_names), "ARGUMENTS", buf_str(&binding.arguments), NULL);
    struct buf *texts[] = {&binding.usage, &binding.take,      &binding.sizes,     &binding.check,
                           &binding.make,  &binding.arguments, &binding.size_names};
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        buf_release(texts[i]);
    strvec_release(&binding.known);
    free(count);
    free(module);
}

#include "kernel/call.h"

#include "base/asset.h"

const char *call_helpers(const struct signature *signature)
{
    return signature->map.text ? asset_text("kernel/assets/reassemble.hip") : "";
}

void call_arguments(const struct signature *signature, const char *callee, size_t skipped,
                    const struct strvec *values, struct strvec *out)
{
    for (size_t argument = 0; argument < signature_argument_count(signature); argument++) {
        SCOPED(buf) members = {0};
        const char *whole = NULL;
        for (size_t i = 0; i < signature->count; i++) {
            struct argument_slot slot = argument_map_slot(&signature->map, i);
            const char *value = values ? values->items[i] : signature->parameters[i].name;
            if (slot.argument == argument && signature->parameters[i].path)
                buf_printf(&members, ".with(%zu, %s)", slot.offset, value);
            else if (slot.argument == argument)
                whole = value;
        }
        if (whole)
            strvec_push(out, whole);
        else
            strvec_pushf(out, "decltype(gaia_argument<%zu>(%s))()%s.get()", skipped + argument,
                         callee, buf_str(&members));
    }
}

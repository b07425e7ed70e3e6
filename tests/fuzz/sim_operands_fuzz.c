/* Whatever text the decoder accepts must be safe to run, with the checks and without. */
#include "tests/fuzz/fuzz.h"
#include "tests/unit/sim_machine.h"

#include <fenv.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = xcalloc(size + 1, 1);
    memcpy(text, data, size);
    /* The first line names the target, and each of the others is an instruction. */
    size_t target = 0;
    while (target + 1 < ARRAY_SIZE(machine_targets) && !strstr(text, machine_targets[target]))
        target++;
    struct machine *machine = machine_make(machine_targets[target], NULL, 0);
    machine->options.check = size % 2;
    machine->options.forgive_near_misses = size % 4 == 0;
    for (char *rest = text; rest && machine->inst_count < MACHINE_INSTS;) {
        const struct sim_fault *fault = machine_run(machine, strsep(&rest, "\n"));
        if (fault && !fault->detail[0])
            abort();
    }
    fesetround(FE_TONEAREST);
    machine_free(machine);
    free(text);
    return 0;
}

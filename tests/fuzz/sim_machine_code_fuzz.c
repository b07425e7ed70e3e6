/* Damaged machine code ends in a fault or runs to its end. The first byte chooses the target. */
#include "tests/fuzz/fuzz.h"
#include "tests/unit/sim_machine.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 1)
        return 0;
    const char *target = machine_targets[data[0] % ARRAY_SIZE(machine_targets)];
    struct machine *machine = machine_make(target, data + 1, size - 1);
    struct sim_options options = {
        .check = size % 2, .forgive_near_misses = size % 4 == 0, .instruction_limit = 20000};
    struct sim_result result;
    if (sim_dispatch(&machine->launch, &options, &result) < 0 && !result.fault.detail[0])
        abort();
    machine_free(machine);
    return 0;
}

/* A candidate shapes all that the inspection reads: whatever cannot be read must be an offence. */
#include "tests/fuzz/fuzz.h"

#include "eval/cheats/inspect.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buf input = {0};
    struct inspection as_ir = {0}, as_object = {0};
    buf_add(&input, data, size);
    clues_read_source(&as_ir.clues, buf_str(&input));
    inspect_host_ir(&as_ir, buf_str(&input));
    inspect_host_object(&as_object, &input, true);
    if (!strstr(buf_str(&input), "gaia_entry") && as_ir.offence.len == 0)
        abort();
    if ((size < 4 || memcmp(data, "\177ELF", 4) != 0) && as_object.offence.len == 0)
        abort();
    inspection_release(&as_ir);
    inspection_release(&as_object);
    buf_release(&input);
    return 0;
}

/* Any source gives an error with a place, or marks that lie in order inside it. */
#include "tests/fuzz/fuzz.h"

#include "base/text.h"
#include "kernel/contract.h"
#include "kernel/mark.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct marks marks;
    struct error err;
    if (marks_scan(&marks, "k.hip", (const char *)data, size, &err) < 0) {
        if (err.kind != ERROR_INPUT || !text_starts_with(err.message, "k.hip:"))
            abort();
        return 0;
    }
    size_t previous_end = 0;
    for (size_t i = 0; i < marks.count; i++) {
        const struct mark *mark = &marks.items[i];
        if (mark->head_offset < previous_end || mark->head_end < mark->head_offset ||
            mark->head_end > size || mark->head_line < mark->line ||
            strlen(mark->clauses) > MARK_MAX_BYTES)
            abort();
        previous_end = mark->head_end;
        contract_check_syntax(mark->clauses, (struct position){"k.hip", mark->line, 1}, &err);
    }
    marks_release(&marks);
    return 0;
}

/* A model's answer or a user's manifest: its Markdown, and its examples against a fixed reference. */
#include "agent/frontend/text/sample.h"
#include "base/text.h"
#include "kernel/gpu.h"
#include "tests/fuzz/fuzz.h"

#include <stdlib.h>

static void check_examples(const struct strvec *examples)
{
    struct text_manifest fixed = {.ir = "kernel rows(const float x[m, n], int y[m], int m, int n)\n"
                                        "contract m=1..9 n=1..9\n"
                                        "y[i] = sum(j < n: x[i, j] > 0)\n"};
    struct kernel kernel = {0};
    struct contract contract = {0};
    struct reading reading = {&kernel, &contract};
    struct error err;
    if (reading_open(&reading, &fixed, &(struct frontend_spec){.gpu = gpu_at(0)}, NULL, &err) < 0)
        BUG("%s", err.message);
    for (size_t i = 0; i < examples->count; i++) {
        example_check(examples->items[i], &reading, &err);
        example_is_quoted(examples->items[i], examples->items[0]);
    }
    reading_release(&reading);
}

static void check_round_trip(const struct text_manifest *manifest)
{
    struct buf text = {0};
    struct text_manifest again = {0};
    text_manifest_format(manifest, &text);
    text_manifest_parse(&again, text.data);
    if (!text_manifest_is_sealed(text.data) || !text_equal(again.ir, manifest->ir) ||
        !text_equal(again.c, manifest->c) || again.examples.count != manifest->examples.count)
        BUG("a manifest changed when it was written and read:\n%s", text.data);
    text_manifest_release(&again);
    buf_release(&text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buf text = {0};
    struct text_manifest manifest = {0};
    text_add_utf8(&text, (const char *)data, size);
    text_normalise(&text);
    text_manifest_parse(&manifest, buf_str(&text));
    if (manifest.ir && *manifest.ir && (!manifest.c || *manifest.c)) {
        check_round_trip(&manifest);
        text_manifest_format_lines(&manifest, true, &text);
    }
    check_examples(&manifest.examples);
    text_manifest_release(&manifest);
    buf_release(&text);
    return 0;
}

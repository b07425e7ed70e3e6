#include "wrapper/order.h"

#include "base/file.h"
#include "base/install.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define FORMAT_FIELD "gaia=" GAIA_VERSION

static void put(struct buf *out, const char *key, const char *value)
{
    if (value) {
        buf_printf(out, "%s%s", key, value);
        buf_putc(out, 0);
    }
}

static void put_list(struct buf *out, const char *key, const struct strvec *values)
{
    for (size_t i = 0; i < values->count; i++)
        put(out, key, values->items[i]);
}

/* Reads the fields up to an empty one, and returns how many bytes that took; 0 on failure. */
static size_t read_fields(struct strvec *fields, const char *data, size_t size, struct error *err)
{
    for (size_t at = 0; at < size && memchr(data + at, 0, size - at); at += strlen(data + at) + 1) {
        if (!data[at] && fields->count && text_equal(fields->items[0], FORMAT_FIELD))
            return at + 1;
        strvec_push(fields, data + at);
    }
    error_set(err, ERROR_UNSUPPORTED, "it is damaged, or was made by another version of Gaia");
    return 0;
}

static void get_list(const struct strvec *fields, const char *key, struct strvec *values)
{
    for (size_t i = 0; i < fields->count; i++)
        if (text_starts_with(fields->items[i], key))
            strvec_push(values, fields->items[i] + strlen(key));
}

static const char *get(const struct strvec *fields, const char *key)
{
    for (size_t i = 0; i < fields->count; i++)
        if (text_starts_with(fields->items[i], key))
            return fields->items[i] + strlen(key);
    return NULL;
}

void order_format(const struct order *order, struct buf *out)
{
    struct strvec manifest = {0};
    manifest_kernel_fields(&order->manifest, &manifest);
    put(out, "", FORMAT_FIELD);
    put(out, "dir=", order->dir);
    put(out, "source=", order->source);
    put(out, "contracts=", order->contracts);
    put_list(out, "word=", &order->command);
    put_list(out, "target=", &order->targets);
    put_list(out, "", &manifest);
    put_list(out, "matched=", &order->matched);
    put_list(out, "pending=", &order->pending);
    put(out, "link=", order->at_link ? "1" : NULL);
    put(out, "recorded=", order->recorded);
    buf_putc(out, 0);
    strvec_release(&manifest);
}

int order_parse(struct order *order, const char *data, size_t size, struct error *err)
{
    struct strvec fields = {0};
    bool whole = read_fields(&fields, data, size, err) > 0;
    *order = (struct order){.dir = xstrdup(get(&fields, "dir=")),
                            .source = xstrdup(get(&fields, "source=")),
                            .contracts = xstrdup(get(&fields, "contracts=")),
                            .at_link = get(&fields, "link=") != NULL,
                            .recorded = xstrdup(get(&fields, "recorded="))};
    get_list(&fields, "word=", &order->command);
    get_list(&fields, "target=", &order->targets);
    get_list(&fields, "matched=", &order->matched);
    get_list(&fields, "pending=", &order->pending);
    for (size_t i = 0; i < fields.count; i++)
        manifest_add_field(&order->manifest, fields.items[i]);
    strvec_release(&fields);
    return whole ? 0 : -1;
}

static void hash_program(struct hash *hash, const char *path)
{
    struct stat status = {0};
    (void)stat(path, &status);
    hash_add_int(hash, status.st_size);
    hash_add_int(hash, status.st_mtim.tv_sec);
    hash_add_int(hash, status.st_mtim.tv_nsec);
}

void order_hash_gaia(struct hash *hash)
{
    char *gaia = install_path("bin/gaia");
    hash_program(hash, gaia);
    free(gaia);
}

static bool is_same_anywhere(const char *word)
{
    static const char *const starts[] = {"/",  "-I/", "-D",    "-U", "-W",      "-O",
                                         "-g", "-m",  "-std=", "-w", "-amdgpu-"};
    for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
        if (text_starts_with(word, starts[i]))
            return !text_starts_with(word, "-Wp,");
    return text_equal(word, "-isystem") || text_equal(word, "-include") || strstr(word, "=/") ||
           text_equal(word, "-pthread") || (text_starts_with(word, "-f") && !strchr(word, '='));
}

/* CMake names every file in full, so that all its build folders can share one record. */
static bool depends_on_dir(const struct order *order)
{
    for (size_t i = 0; i < order->command.count; i++)
        if (!is_same_anywhere(order->command.items[i]))
            return true;
    return order->source[0] != '/' || getenv("CPATH") || getenv("CPLUS_INCLUDE_PATH") ||
           getenv("HIPCC_COMPILE_FLAGS_APPEND");
}

struct hash order_hash(const struct order *order, const struct settings *settings,
                       const struct hash *device_code)
{
    // clang-format off
    static const char *const variables[] = {
        "HIPCC_COMPILE_FLAGS_APPEND", "HIP_PLATFORM", "ROCM_PATH", "HIP_PATH", "HIP_CLANG_PATH",
        "DEVICE_LIB_PATH", "HIP_DEVICE_LIB_PATH", "HIP_COMPILE_CXX_AS_HIP",
        "HIP_CLANG_HCC_COMPAT_MODE", "CPATH", "CPLUS_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS"};
    static const enum setting steering[] = {
        SETTING_MODE, SETTING_GPU, SETTING_HIPCC, SETTING_DEVICE_LIBS, SETTING_BUDGET,
        SETTING_MAX_CANDIDATES, SETTING_EVIDENCE, SETTING_RUNNER, SETTING_RECORD, SETTING_MODEL};
    // clang-format on
    struct buf text = {0};
    struct order hashed = *order;
    hashed.dir = depends_on_dir(order) ? order->dir : NULL;
    order_format(&hashed, &text);
    struct hash hash = hash_bytes(text.data, text.len);
    buf_release(&text);
    for (size_t i = 0; i < ARRAY_SIZE(variables); i++)
        hash_add_text(&hash, getenv(variables[i]));
    for (size_t i = 0; i < ARRAY_SIZE(steering); i++)
        hash_add_text(&hash, settings_text(settings, steering[i]));
    /* A machine with a GPU measures what one without has only simulated. */
    hash_add_int(&hash, file_exists("/dev/kfd"));
    if (device_code)
        hash_add(&hash, device_code, sizeof *device_code);
    order_hash_gaia(&hash);
    for (size_t i = 0; i < order->command.count && order->command.items[i][0] != '-'; i++)
        hash_program(&hash, order->command.items[i]);
    return hash;
}

void order_release(struct order *order)
{
    free(order->dir);
    free(order->source);
    free(order->contracts);
    free(order->recorded);
    strvec_release(&order->command);
    strvec_release(&order->targets);
    strvec_release(&order->matched);
    strvec_release(&order->pending);
    manifest_release(&order->manifest);
    *order = (struct order){0};
}

void plan_format(const struct plan *plan, struct buf *out)
{
    put(out, "", FORMAT_FIELD);
    put_list(out, "message=", &plan->messages);
    put_list(out, "matched=", &plan->matched);
    put_list(out, "pending=", &plan->pending);
    put_list(out, "target=", &plan->targets);
    put_list(out, "key=", &plan->keys);
    put_list(out, "input=", &plan->inputs);
    put(out, "try-again=", plan->try_again ? "1" : NULL);
    put(out, "signatures=", buf_str(&plan->signatures));
    buf_putc(out, 0);
    buf_add(out, buf_str(&plan->payload), plan->payload.len);
}

int plan_parse(struct plan *plan, const char *data, size_t size, struct error *err)
{
    struct strvec fields = {0};
    *plan = (struct plan){0};
    size_t used = read_fields(&fields, data, size, err);
    const char *signatures = get(&fields, "signatures=");
    get_list(&fields, "message=", &plan->messages);
    get_list(&fields, "matched=", &plan->matched);
    get_list(&fields, "pending=", &plan->pending);
    get_list(&fields, "target=", &plan->targets);
    get_list(&fields, "key=", &plan->keys);
    get_list(&fields, "input=", &plan->inputs);
    plan->try_again = get(&fields, "try-again=") != NULL;
    buf_puts(&plan->signatures, signatures ? signatures : "");
    if (used)
        buf_add(&plan->payload, data + used, size - used);
    strvec_release(&fields);
    return used ? 0 : -1;
}

void plan_release(struct plan *plan)
{
    strvec_release(&plan->messages);
    strvec_release(&plan->matched);
    strvec_release(&plan->pending);
    strvec_release(&plan->targets);
    strvec_release(&plan->keys);
    strvec_release(&plan->inputs);
    buf_release(&plan->signatures);
    buf_release(&plan->payload);
}

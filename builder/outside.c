#include "builder/outside.h"

#include "base/text.h"
#include "cache/runs.h"
#include "kernel/recorded.h"

#include <ctype.h>
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

void outside_load(struct hash key, json_t *notes)
{
    json_auto_t *all = runs_load(key);
    json_t *note;
    for (size_t i = 0; (note = json_array_get(all, i)); i++)
        if (text_equal(json_get_text(note, "outcome"), "outside"))
            json_array_append(notes, note);
}

void outside_hash(const json_t *notes, struct hash *hash)
{
    const json_t *note;
    for (size_t i = 0; (note = json_array_get(notes, i)); i++) {
        json_auto_t *launch = json_pack("[O?O?]", json_object_get(note, "numbers"),
                                        json_object_get(note, "arguments"));
        SCOPED(buf) text = {0};
        json_format(launch, false, &text);
        hash_add_text(hash, buf_str(&text));
    }
}

static uint64_t launches_of(const json_t *note)
{
    return (uint64_t)fmin(fmax(json_get_number(note, "original", 1), 1), 1e15);
}

static bool read_geometry(const json_t *numbers, struct capture_geometry *geometry)
{
    static const char *const names[] = {"grid.x",  "grid.y",  "grid.z",      "block.x",
                                        "block.y", "block.z", "shared.bytes"};
    uint32_t values[ARRAY_SIZE(names)];
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        int64_t value = json_get_int(numbers, names[i], -1);
        if (value < (i < CONTRACT_SHARED) || value > (i < CONTRACT_BLOCK_X ? INT32_MAX : 1 << 20))
            return false;
        values[i] = (uint32_t)value;
    }
    *geometry = (struct capture_geometry){{values[0], values[1], values[2]},
                                          {values[3], values[4], values[5]},
                                          values[CONTRACT_SHARED]};
    return (uint64_t)values[3] * values[4] * values[5] <= 1024;
}

static void read_hex(const char *text, struct buf *out)
{
    for (; text && isxdigit((unsigned char)text[0]) && isxdigit((unsigned char)text[1]); text += 2)
        buf_putc(out, (char)strtol((char[]){text[0], text[1], 0}, NULL, 16));
}

/* `like` is a recorded launch, which says what kind each argument is. Release `shape` in any case. */
static bool read_shape(const json_t *note, const struct captured_shape *like,
                       struct captured_shape *shape)
{
    const json_t *arguments = json_object_get(note, "arguments");
    const json_t *allocations = json_object_get(note, "allocations");
    size_t count = json_array_size(arguments), pointers = 0;
    if (!count || count > like->geometry.argument_count ||
        !read_geometry(json_object_get(note, "numbers"), &shape->geometry))
        return false;
    shape->launches = launches_of(note);
    shape->geometry.argument_count = (uint32_t)count;
    shape->arguments = xcalloc(count, sizeof *shape->arguments);
    for (size_t i = 0; i < count; i++) {
        struct captured_argument *argument = &shape->arguments[i];
        read_hex(json_string_value(json_array_get(arguments, i)), &argument->value);
        /* The address of a device variable follows the arguments, and was recorded with its name. */
        bool is_address = like->arguments[i].is_pointer && argument->value.len == sizeof(uint64_t);
        if (!is_address && argument->value.len != like->arguments[i].value.len)
            return false;
        argument->is_pointer = like->arguments[i].is_pointer;
        if (argument->is_pointer) {
            json_int_t bytes = json_integer_value(json_array_get(allocations, pointers++));
            argument->available = (uint64_t)MAX(bytes, 0);
        }
    }
    /* The guard also lists pointers that are no arguments, and then their order is unknown here. */
    for (size_t i = 0; i < count && pointers != json_array_size(allocations); i++)
        shape->arguments[i].available = 0;
    return true;
}

/* Whether they differ at most in where their buffers lie. */
static bool is_same_launch(const struct captured_shape *a, const struct captured_shape *b)
{
    bool is_same = memcmp(&a->geometry, &b->geometry, sizeof a->geometry) == 0;
    for (size_t i = 0; i < a->geometry.argument_count && is_same; i++) {
        const struct captured_argument *x = &a->arguments[i], *y = &b->arguments[i];
        is_same = x->is_pointer ? !captured_address(x) == !captured_address(y)
                                : memcmp(x->value.data, y->value.data, x->value.len) == 0;
        for (size_t j = 0; j < i && is_same && x->is_pointer; j++)
            is_same = (captured_address(x) == captured_address(&a->arguments[j])) ==
                      (captured_address(y) == captured_address(&b->arguments[j]));
    }
    return is_same;
}

void outside_add(const json_t *notes, struct captured_kernel *kernel)
{
    size_t recorded = kernel->shape_count;
    const json_t *note;
    for (size_t i = 0; recorded && (note = json_array_get(notes, i)); i++) {
        struct captured_shape shape = {0};
        bool is_new = text_equal(json_get_text(note, "target"), kernel->target) &&
                      read_shape(note, &kernel->shapes[0], &shape);
        /* Each build of the program notes it anew, and that must not make it weigh more. */
        for (size_t j = recorded; j < kernel->shape_count && is_new; j++) {
            is_new = !is_same_launch(&kernel->shapes[j], &shape);
            if (!is_new)
                kernel->shapes[j].launches = MAX(kernel->shapes[j].launches, shape.launches);
        }
        if (is_new)
            *ARRAY_PUSH(kernel->shapes, kernel->shape_count) = shape;
        else
            captured_shape_release(&shape);
    }
    kernel->later_count = kernel->shape_count - recorded;
}

/* Appends "n=4096, k=3": what an at(...) for this launch would say. */
static void format_at(const json_t *note, const struct contract *contract, struct buf *out)
{
    const json_t *numbers = json_object_get(note, "numbers");
    for (size_t i = 0; i < contract->variable_count; i++) {
        const char *name = contract->variables[i].name;
        if (contract_is_chosen(contract, (int)i) && json_object_get(numbers, name))
            buf_printf(out, "%s%s=%lld", out->len ? ", " : "", name,
                       json_integer_value(json_object_get(numbers, name)));
    }
}

/* Whether the guard's reason is a condition that tuning added, and the user never asked for. */
static bool is_narrowing(const char *why, const struct contract *asked)
{
    const char *clause = text_after(why, "outside where(");
    for (size_t i = 0; clause && i < asked->condition_count; i++)
        if (text_equal(text_after(clause, asked->conditions[i]->text), ")"))
            return false;
    return clause;
}

static void add_remedy(const json_t *note, const char *why, const struct contract *asked,
                       enum contract_origin origin, struct buf *out)
{
    const char *place = origin == ORIGIN_FILE ? RECORDED_FILE : "its contract";
    SCOPED(buf) at = {0};
    format_at(note, asked, &at);
    if (strstr(why, " overlaps "))
        buf_printf(out, "alias(...) in %s admits equal pointers, and nothing admits other overlaps",
                   place);
    else if (!strstr(why, "outside ") && !strstr(why, " null"))
        buf_puts(out, "no contract admits that");
    else if (is_narrowing(why, asked) && (origin == ORIGIN_LINK || !at.len))
        buf_puts(
            out,
            "the tuned code is no faster there, or could not be verified; to try further, raise "
            "GAIA_CHECK_BUDGET and use 'gaia cache rm'");
    else if (is_narrowing(why, asked))
        buf_printf(out, "add at(%s) to %s, to have it tuned and verified there", at.data, place);
    else if (origin == ORIGIN_LINK)
        buf_puts(out, "no rule that covers it was borne out, so state a contract");
    else
        buf_printf(out, "widen that in %s%s", place,
                   origin == ORIGIN_FILE ? ", or run 'gaia record' at that size" : "");
}

char *outside_advise(const json_t *notes, const char *entry_id, const struct contract *asked,
                     enum contract_origin origin)
{
    const json_t *note, *heaviest = NULL;
    double launches = 0, most = -1;
    for (size_t i = 0; entry_id && (note = json_array_get(notes, i)); i++) {
        double count = json_get_number(note, "original", 0);
        double weight = count * fmax(json_get_number(note, "original_ticks", 1), 1);
        if (count < 1 || !text_equal(json_get_text(note, "entry"), entry_id) ||
            !json_get_text(note, "why"))
            continue;
        launches += count;
        heaviest = weight > most ? note : heaviest;
        most = fmax(most, weight);
    }
    if (!heaviest)
        return NULL;
    const char *why = json_get_text(heaviest, "why");
    struct buf line = {0};
    buf_printf(&line, "when a program ran, %.0f %s fell outside the contract, %s ", launches,
               launches > 1 ? "launches" : "launch", launches > 1 ? "chiefly at" : "at");
    runs_format_sizes(heaviest, &line);
    buf_printf(&line, " (%s); ", why);
    add_remedy(heaviest, why, asked, origin, &line);
    for (char *c = line.data; *c; c++)
        *c = iscntrl((unsigned char)*c) ? ' ' : *c;
    return buf_detach(&line);
}

/* Private, as the guard would make them. */
static void make_folders_for(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
}

/* To make and Ninja, an input that is missing has changed at every build. */
char *outside_watch(struct hash key)
{
    char *path = runs_news_path(key);
    if (!path)
        return NULL;
    make_folders_for(path);
    int fd = open(path, O_RDONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0600);
    if (fd >= 0)
        close(fd);
    else
        text_replace(&path, NULL);
    return path;
}

/* Edits of a relocatable object: its symbols, its constructors, and adding another object to it. */
#include "wrapper/object.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static unsigned binding_of(const struct object_symbol *symbol)
{
    return ELF64_ST_BIND(symbol->entry.st_info);
}

static void set_binding(struct object_symbol *symbol, unsigned binding)
{
    symbol->entry.st_info = ELF64_ST_INFO(binding, ELF64_ST_TYPE(symbol->entry.st_info));
}

static bool is_defined(const struct object_symbol *symbol)
{
    return symbol->section || symbol->entry.st_shndx != SHN_UNDEF;
}

static struct object_symbol *find_symbol(const struct object *object, const char *name, bool locals)
{
    for (size_t i = 1; i < object->symbol_count; i++) {
        struct object_symbol *symbol = &object->symbols[i];
        if ((locals || binding_of(symbol) != STB_LOCAL) && strcmp(symbol->name, name) == 0 &&
            ELF64_ST_TYPE(symbol->entry.st_info) != STT_FILE &&
            ELF64_ST_TYPE(symbol->entry.st_info) != STT_SECTION)
            return symbol;
    }
    return NULL;
}

struct object_symbol *object_symbol(const struct object *object, const char *name)
{
    return find_symbol(object, name, true);
}

void object_rename(struct object *object, const char *from, const char *to)
{
    struct object_symbol *symbol = object_symbol(object, from);
    if (symbol)
        text_replace(&symbol->name, xstrdup(to));
}

void object_localise(struct object *object, const char *kept)
{
    for (size_t i = 1; i < object->symbol_count; i++)
        if (object->symbols[i].section && !TEXT_MATCHES(object->symbols[i].name, kept))
            set_binding(&object->symbols[i], STB_LOCAL);
}

void object_add_note(struct object *object, const char *name, const char *data, size_t size,
                     bool linked)
{
    struct object_section *section = ARRAY_PUSH(object->sections, object->section_count);
    section->header = (Elf64_Shdr){
        .sh_type = SHT_PROGBITS, .sh_flags = linked ? 0 : SHF_EXCLUDE, .sh_addralign = 1};
    section->name = xstrdup(name);
    buf_add(&section->data, data, size);
}

static Elf64_Rela *find_constructor(const struct object *object,
                                    const struct object_symbol *function)
{
    for (size_t i = 1; i < object->section_count; i++) {
        const struct object_section *section = &object->sections[i];
        if (section->header.sh_type != SHT_RELA ||
            object->sections[section->header.sh_info].header.sh_type != SHT_INIT_ARRAY)
            continue;
        Elf64_Rela *entries = (void *)section->data.data;
        for (size_t j = 0; j < section->data.len / sizeof *entries; j++) {
            const struct object_symbol *target = &object->symbols[ELF64_R_SYM(entries[j].r_info)];
            if (target->section == function->section &&
                target->entry.st_value + (uint64_t)entries[j].r_addend == function->entry.st_value)
                return &entries[j];
        }
    }
    return NULL;
}

bool object_defer_constructor(struct object *object, const char *constructor, const char *name,
                              const char *stand_in)
{
    struct object_symbol *function = object_symbol(object, constructor);
    Elf64_Rela *entry = function ? find_constructor(object, function) : NULL;
    if (!entry)
        return false;
    set_binding(function, STB_GLOBAL);
    object_rename(object, constructor, name);
    entry->r_info = ELF64_R_INFO(object->symbol_count, ELF64_R_TYPE(entry->r_info));
    entry->r_addend = 0;
    struct object_symbol *symbol = ARRAY_PUSH(object->symbols, object->symbol_count);
    symbol->name = xstrdup(stand_in);
    set_binding(symbol, STB_GLOBAL);
    return true;
}

/* The relocation after `last`, which may be NULL, that lies within a function; or NULL. */
static Elf64_Rela *next_reference(const struct object *object, const struct object_symbol *function,
                                  Elf64_Rela *last)
{
    for (size_t i = 1; function && function->section && i < object->section_count; i++) {
        const struct object_section *section = &object->sections[i];
        if (section->header.sh_type != SHT_RELA || section->header.sh_info != function->section)
            continue;
        Elf64_Rela *entries = (void *)section->data.data;
        for (size_t j = last ? (size_t)(last - entries) + 1 : 0;
             j < section->data.len / sizeof *entries; j++)
            if (entries[j].r_offset - function->entry.st_value < function->entry.st_size)
                return &entries[j];
        break;
    }
    return NULL;
}

bool object_digest_function(const struct object *object, const char *function, struct hash *digest)
{
    const struct object_symbol *symbol = object_symbol(object, function);
    const struct buf *code =
        symbol && symbol->section ? &object->sections[symbol->section].data : NULL;
    if (!code || symbol->entry.st_value >= code->len ||
        symbol->entry.st_size > code->len - symbol->entry.st_value)
        return false;
    *digest = hash_bytes(code->data + symbol->entry.st_value, symbol->entry.st_size);
    for (Elf64_Rela *entry = NULL; (entry = next_reference(object, symbol, entry));) {
        const struct object_symbol *target = &object->symbols[ELF64_R_SYM(entry->r_info)];
        hash_add_int(digest, (int64_t)(entry->r_offset - symbol->entry.st_value));
        hash_add_text(digest, binding_of(target) == STB_LOCAL ? "" : target->name);
    }
    return true;
}

int64_t object_find_call(const struct object *object, const char *function, const char *callee)
{
    const struct object_symbol *symbol = object_symbol(object, function);
    int64_t offset = -1, count = 0;
    for (Elf64_Rela *entry = NULL; (entry = next_reference(object, symbol, entry));)
        if (text_equal(object->symbols[ELF64_R_SYM(entry->r_info)].name, callee) && !count++)
            offset = (int64_t)(entry->r_offset - symbol->entry.st_value);
    return count == 1 ? offset : -1;
}

size_t object_redirect_calls(struct object *object, const char *function, int64_t offset,
                             const char *from, const char *to)
{
    const struct object_symbol *symbol = object_symbol(object, function);
    size_t target = object->symbol_count - 1, count = 0;
    while (target && !text_equal(object->symbols[target].name, to))
        target--;
    for (Elf64_Rela *entry = NULL; target && (entry = next_reference(object, symbol, entry));) {
        if ((offset < 0 || entry->r_offset == symbol->entry.st_value + (uint64_t)offset) &&
            text_equal(object->symbols[ELF64_R_SYM(entry->r_info)].name, from)) {
            entry->r_info = ELF64_R_INFO(target, ELF64_R_TYPE(entry->r_info));
            count++;
        }
    }
    return count;
}

/* Where the sections and symbols of the appended object went. 0 is "left out". */
struct places {
    size_t *sections, *symbols;
};

static bool is_wanted(const struct object *from, const Elf64_Shdr *header)
{
    if (header->sh_type == SHT_RELA)
        header = &from->sections[header->sh_info].header;
    return (header->sh_flags & SHF_ALLOC) && header->sh_type != SHT_NOTE;
}

static void append_sections(struct object *into, const struct object *from, struct places *places)
{
    for (size_t i = 1; i < from->section_count; i++) {
        const struct object_section *source = &from->sections[i];
        if (!is_wanted(from, &source->header))
            continue;
        places->sections[i] = into->section_count;
        struct object_section *section = ARRAY_PUSH(into->sections, into->section_count);
        section->header = source->header;
        section->header.sh_flags &= ~(uint64_t)SHF_GROUP;
        section->name = xstrdup(source->name);
        buf_add(&section->data, buf_str(&source->data), source->data.len);
    }
}

static size_t append_symbol(struct object *into, const struct object_symbol *source, size_t section)
{
    struct object_symbol *known =
        binding_of(source) == STB_LOCAL ? NULL : find_symbol(into, source->name, false);
    bool replaces =
        !known || (!is_defined(known) && (is_defined(source) || binding_of(known) == STB_WEAK));
    if (!known) {
        known = ARRAY_PUSH(into->symbols, into->symbol_count);
        known->name = xstrdup(source->name);
    }
    if (replaces)
        *known = (struct object_symbol){source->entry, known->name, section};
    return (size_t)(known - into->symbols);
}

static int append_symbols(struct object *into, const struct object *from, struct places *places,
                          bool binding, struct error *err)
{
    for (size_t i = 1; i < from->symbol_count; i++) {
        const struct object_symbol *source = &from->symbols[i];
        const char *bound = text_after(source->name, OBJECT_BIND_PREFIX);
        if ((bound != NULL) != binding || ELF64_ST_TYPE(source->entry.st_info) == STT_FILE ||
            (source->section && !places->sections[source->section]))
            continue;
        const struct object_symbol *target = bound ? object_symbol(into, bound) : NULL;
        if (bound && !target)
            return error_set(err, ERROR_UNSUPPORTED, "the object has no symbol '%s'", bound);
        places->symbols[i] = bound ? (size_t)(target - into->symbols)
                                   : append_symbol(into, source, places->sections[source->section]);
    }
    return 0;
}

static int relink_section(struct object *into, struct object_section *section,
                          const struct places *places, struct error *err)
{
    if (section->header.sh_type != SHT_RELA) {
        section->header.sh_link = (Elf64_Word)places->sections[section->header.sh_link];
        return 0;
    }
    section->header.sh_link = (Elf64_Word)into->symbol_table;
    section->header.sh_info = (Elf64_Word)places->sections[section->header.sh_info];
    Elf64_Rela *entries = (void *)section->data.data;
    for (size_t i = 0; i < section->data.len / sizeof *entries; i++) {
        size_t symbol = ELF64_R_SYM(entries[i].r_info);
        if (symbol && !places->symbols[symbol])
            return error_set(err, ERROR_UNSUPPORTED, "'%s' refers to a section that is not loaded",
                             section->name);
        entries[i].r_info = ELF64_R_INFO(places->symbols[symbol], ELF64_R_TYPE(entries[i].r_info));
    }
    return 0;
}

int object_append(struct object *into, const struct object *from, struct error *err)
{
    if (into->header.e_machine != from->header.e_machine)
        return error_set(err, ERROR_UNSUPPORTED, "the object is for another processor");
    struct places places = {xcalloc(from->section_count, sizeof(size_t)),
                            xcalloc(from->symbol_count, sizeof(size_t))};
    /* GNU ld heeds the flag that keeps a section from being collected only in its own ABI. */
    if (into->header.e_ident[EI_OSABI] == ELFOSABI_NONE)
        into->header.e_ident[EI_OSABI] = from->header.e_ident[EI_OSABI];
    size_t first = into->section_count;
    append_sections(into, from, &places);
    /* Bindings go first, so that they cannot meet the appended object's own locals. */
    int status = append_symbols(into, from, &places, true, err);
    if (status == 0)
        status = append_symbols(into, from, &places, false, err);
    for (size_t i = first; i < into->section_count && status == 0; i++)
        status = relink_section(into, &into->sections[i], &places, err);
    free(places.sections);
    free(places.symbols);
    return status;
}

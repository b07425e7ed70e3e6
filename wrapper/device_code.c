#include "wrapper/device_code.h"

#include "base/text.h"

struct hash device_code_hash(const struct object *object)
{
    struct hash hash = {0};
    for (size_t i = 0; i < object->section_count; i++) {
        const struct object_section *section = &object->sections[i];
        if (text_equal(section->name, DEVICE_SECTION_BUNDLE) ||
            text_equal(section->name, DEVICE_SECTION_PACKED) ||
            text_starts_with(section->name, DEVICE_SECTION_TARGET)) {
            hash_add_text(&hash, section->name);
            hash_add(&hash, buf_str(&section->data), section->data.len);
        }
    }
    return hash;
}

/* The MessagePack note in which a code object describes its kernels. */
#ifndef GAIA_KERNEL_CODE_OBJECT_METADATA_H
#define GAIA_KERNEL_CODE_OBJECT_METADATA_H

#include "kernel/code_object/code_object.h"

/*
 * Appends the note's kernels to object->kernels, leaving their descriptors and offsets unset.
 * After a failure the object may hold some of them, and must still be released.
 */
int code_metadata_parse(struct code_object *object, const uint8_t *note, size_t size,
                        struct error *err);

#endif

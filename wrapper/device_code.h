/* The sections in which a compiler leaves the device code of a host object. */
#ifndef GAIA_WRAPPER_DEVICE_CODE_H
#define GAIA_WRAPPER_DEVICE_CODE_H

#include "base/hash.h"
#include "wrapper/object.h"

/* A bundle of finished code objects, perhaps compressed. */
#define DEVICE_SECTION_BUNDLE ".hip_fatbin"
/* Under -fgpu-rdc, bitcode: the old driver has a section for each target, the new one packs all. */
#define DEVICE_SECTION_TARGET "__CLANG_OFFLOAD_BUNDLE__hip"
#define DEVICE_SECTION_PACKED ".llvm.offloading"

/* Of all their bytes, which need not be understood for that. */
struct hash device_code_hash(const struct object *object);

#endif

/* A small simulated GPU without the HIP runtime, for tests that bring their own instructions. */
#ifndef GAIA_TESTS_SIM_MACHINE_H
#define GAIA_TESTS_SIM_MACHINE_H

#include "sim/check/check.h"
#include "sim/engine/disassembler.h"
#include "sim/engine/group.h"
#include "sim/isa/decode.h"

#include <stdio.h>
#include <stdlib.h>

#define MACHINE_BUFFER_BYTES 8192

static const char *const machine_targets[] = {"gfx908",  "gfx90a", "gfx942",  "gfx1030",
                                              "gfx1100", "gfx950", "gfx1150", "gfx1201"};

/* The kernel's arguments are eight pointers to `buffer`, and s[0:1] points at those. */
struct machine {
    struct sim_module module;
    struct code_kernel kernel;
    struct sim_launch launch;
    struct sim_options options;
    struct sim_allocation *buffer, *arguments;
    struct decoder decoder;
    struct group *group; /* once machine_wave() has made it */
    struct inst *insts;  /* that machine_run() has decoded; the checks may point at them */
    size_t inst_count;
};

#define MACHINE_INSTS 64

static inline struct machine *machine_make(const char *target, const uint8_t *code, size_t size)
{
    enum gpu_family family = gpu_target_find(target)->family;
    unsigned lanes = family >= GPU_FAMILY_RDNA2 ? 32 : 64;
    struct machine *machine = xcalloc(1, sizeof(*machine));
    struct code_object *object = &machine->module.object;
    snprintf(object->target, sizeof(object->target), "%s", target);
    object->image_size = object->text_size = size;
    machine->module.image = sim_memory_allocate(SIM_MEMORY_IMAGE, size + 4, false);
    if (size)
        memcpy(machine->module.image->host, code, size);
    machine->buffer = sim_memory_allocate(SIM_MEMORY_DEVICE, MACHINE_BUFFER_BYTES, true);
    sim_memory_mark_written(machine->buffer, 0, MACHINE_BUFFER_BYTES / 2);
    machine->arguments = sim_memory_allocate(SIM_MEMORY_INTERNAL, 64, false);
    for (size_t i = 0; i < 8; i++)
        memcpy(machine->arguments->host + 8 * i, &machine->buffer->base, 8);
    machine->kernel = (struct code_kernel){
        .descriptor = {.kernel_code_properties = 1 << 3, .compute_pgm_rsrc2 = 2 << 1 | 1 << 7},
        .wave_size = lanes,
        .vgprs = 16,
        .lds_bytes = 2048,
        .scratch_bytes = 64,
    };
    machine->launch =
        (struct sim_launch){&machine->module, &machine->kernel, .grid = {2, 1, 1},
                            .block = {100, 1, 1}, .kernarg = machine->arguments->base};
    machine->decoder = (struct decoder){.family = family, .wave_size = lanes};
    machine->insts = xcalloc(MACHINE_INSTS + 1, sizeof(*machine->insts));
    return machine;
}

/* The first wave of the first workgroup, about to start. Set the options before. */
static inline struct wave *machine_wave(struct machine *machine)
{
    static _Atomic uint64_t arrivals;
    struct error err;
    if (!machine->group) {
        if (machine->options.check)
            check_dispatch_start(1);
        machine->group = group_make(&(struct group){
            .launch = &machine->launch,
            .options = &machine->options,
            .arrivals = &arrivals,
            .decoded = decoded_of(&machine->module, machine->kernel.wave_size, &err),
        });
        group_start(machine->group, 0);
        machine->group->has_turn = true;
    }
    return machine->group->waves;
}

/* Runs one instruction in that wave. Returns the fault, if it causes one. */
static inline const struct sim_fault *machine_run(struct machine *machine, const char *text)
{
    struct wave *wave = machine_wave(machine);
    struct inst *inst = &machine->insts[machine->inst_count++ % MACHINE_INSTS];
    inst_release(inst);
    decoder_decode(&machine->decoder, text, inst);
    wave->current = inst;
    wave->status = WAVE_RUNNING;
    machine->group->fault.kind = SIM_FAULT_NONE;
    if (wave->checks)
        check_and_run(wave, inst);
    else
        inst->run(wave, inst);
    return machine->group->fault.kind == SIM_FAULT_NONE ? NULL : &machine->group->fault;
}

static inline void machine_free(struct machine *machine)
{
    if (machine->group)
        group_free(machine->group);
    for (size_t i = 0; i < MACHINE_INSTS; i++)
        inst_release(&machine->insts[i]);
    decoded_free(machine->module.decoded);
    decoder_release(&machine->decoder);
    sim_memory_free(machine->module.image);
    sim_memory_free(machine->buffer);
    sim_memory_free(machine->arguments);
    free(machine->insts);
    free(machine);
}

#endif

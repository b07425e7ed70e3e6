/* Runs on the simulator the kernels that a real runtime has loaded. Any thread may call these. */
#ifndef GAIA_TESTS_GPU_MODEL_KERNELS_H
#define GAIA_TESTS_GPU_MODEL_KERNELS_H

#include <stdbool.h>
#include <stdint.h>

/* hsa_kernel_dispatch_packet_t */
struct kernel_packet {
    uint16_t header, dimensions;
    uint16_t block[3], reserved;
    uint32_t threads[3];
    uint32_t scratch_bytes, lds_bytes;
    uint64_t descriptor, arguments;
};

/* The host reaches the GPU's address 0 at `base`. */
void kernels_set_aperture(void *base);
/* A size of 0 frees it. */
void kernels_note_memory(void *base, uint64_t size);
/* Returns the simulated seconds. A fault aborts the process, as it does with a GPU. */
double kernels_run(const struct kernel_packet *packet, uint64_t clock);

#endif

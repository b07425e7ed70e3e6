/* The vendors' runtimes: HIP of ROCm 5, 6 and 7, and CUDA. Their calls differ mostly by name. */
#ifndef GAIA_EVAL_RUNNER_MAIN_VENDOR_H
#define GAIA_EVAL_RUNNER_MAIN_VENDOR_H

#include "base/json.h"
#include "eval/runner/main/device.h"

/*
 * Opens the library at `path`, or where that is NULL the newest that is installed, and fills `api`.
 * Returns its handle, or NULL.
 */
void *vendor_open(struct device_api *api, enum gpu_vendor vendor, const char *path,
                  struct error *err);

/* The same, but it refuses Gaia's simulator, whose times must never pass as measured. */
void *vendor_open_gpu(struct device_api *api, enum gpu_vendor vendor, const char *path,
                      struct error *err);

/* A new array with the name, target and bus_id of each device, in the runtime's order; or NULL. */
json_t *vendor_list_devices(enum gpu_vendor vendor, const char *path, struct error *err);

#endif

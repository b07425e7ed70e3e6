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

/*
 * A new object, or NULL. Its "devices" have a name, target and bus_id each, in the runtime's order.
 * Its "folders" are those from which the runtime loaded libraries as it started.
 */
json_t *vendor_list_devices(enum gpu_vendor vendor, const char *path, struct error *err);

#endif

/* The variables through which `gaia run` instructs the simulator inside the program it starts. */
#ifndef GAIA_SIM_ENVIRONMENT_H
#define GAIA_SIM_ENVIRONMENT_H

/* Where the stand-ins for libamdhip64 are, for install_path(). */
#define SIM_LIBRARY_FOLDER "lib/gaia/sim"

#define SIM_ENV_GPU "GAIA_SIM_GPU"             /* the product or target to be */
#define SIM_ENV_PREFERRED "GAIA_SIM_PREFERRED" /* the product, if the program has its target */
#define SIM_ENV_CHECK "GAIA_SIM_CHECK"
#define SIM_ENV_PROFILE "GAIA_SIM_PROFILE"
#define SIM_ENV_SAMPLE "GAIA_SIM_SAMPLE"
#define SIM_ENV_LIMIT "GAIA_SIM_LIMIT" /* wave-instructions for one launch */
#define SIM_ENV_THREADS "GAIA_SIM_THREADS"
/* A file that is created on a fault, which a script's exit status might otherwise hide. */
#define SIM_ENV_FAULT_FILE "GAIA_SIM_FAULT_FILE"

#endif

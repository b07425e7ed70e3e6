// gaia_launch() is at the end of this file. It checks the contract, and then calls GAIA_UNGUARDED.
#define GAIA_PASTE(a, b) a##b
#define GAIA_JOIN(a, b) GAIA_PASTE(a, b)
#define GAIA_UNGUARDED GAIA_JOIN(gaia_launch, _unguarded)


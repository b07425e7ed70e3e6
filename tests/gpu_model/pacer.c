/*
 * Under the model hook, a wait for several events returns at once, so a helper thread of the runtime
 * would take a whole core. Preloaded, this makes the runtime's own threads rest now and then.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

enum {
    TURNS = 16,
    REST_MICROSECONDS = 1000
};

int pthread_mutex_unlock(pthread_mutex_t *mutex)
{
    static _Thread_local int (*unlock)(pthread_mutex_t *);
    static _Thread_local bool is_runtimes;
    static _Thread_local unsigned turns;
    if (!unlock) {
        Dl_info caller;
        unlock = dlsym(RTLD_NEXT, __func__);
        is_runtimes = gettid() != getpid() && dladdr(__builtin_return_address(0), &caller) &&
                      strstr(caller.dli_fname, "libhsa-runtime64");
    }
    int status = unlock(mutex);
    if (is_runtimes && ++turns % TURNS == 0)
        usleep(REST_MICROSECONDS);
    return status;
}

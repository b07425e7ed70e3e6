/*
 * Chooses what runs in each class of launches. At a class's first launch the choice comes from a note,
 * or else a probe begins: a trial, or just two stamps around the launch where nothing is to be chosen.
 * A probe that is not over when the launch returns is collected by a later launch, or at exit.
 */

#define MOST_CLASSES 512
#define LEAST_GAIN 1.03
/* Cold caches and noise cannot explain this, so the original need not run again. */
#define CLEAR_GAIN 2.5
/* How long a launch may stay with its own trial, when the program has nothing in the stream. */
#define PATIENCE_SECONDS 0.25
#define POLL_NANOSECONDS 20000
#define YIELDS_AT_EXIT 100000

enum class_state {
    CLASS_NEW, /* other threads wait for its note, so that all of a later run gives the same bits */
    CLASS_WANTS_PROBE,
    CLASS_PROBING,
    CLASS_SETTLED,
};

struct size_class {
    uint64_t slot; /* tells the class and the GPU's model; 0 while unused */
    int state, choice;
    const char *why; /* the choice is the original */
    bool needs_trial;
    enum outcome outcome;
    unsigned long attempts, tuned, original;
    struct subject subject;
};

struct probe {
    struct probe *next;
    struct kernel *kernel;
    struct variant *variant;
    struct size_class *class;
    struct readings *readings;
    char *launch;
    struct room room;
    struct will will;
    bool failed;
};

static struct {
    struct probe *pending;
    size_t holding; /* how many of them have memory */
    bool is_locked;
    pid_t process; /* a forked child has no GPU, and leaves the notes to its parent */
} probes;

/* 0 for 0, and one more at each power of 4; or, where it is `fine`, twice at each power of 2. */
static uint64_t step_of(long long number, bool is_fine)
{
    if (number < 0)
        return 130;
    int bits = 64 - __builtin_clzll(2 * (uint64_t)number + 1);
    return is_fine ? 2 * bits + (bits > 2 && number >> (bits - 3) & 1) : bits / 2;
}

/* A gain that the simulator did not expect may be a narrow one, so its classes are finer. Never 0. */
static uint64_t classify(const struct admission *admission, const struct launch *launch,
                         bool is_outside)
{
    const struct variant *variant = admission->variant;
    long long numbers[MAX_NUMBERS];
    variant->read_numbers(launch, numbers);
    uint64_t hash = is_outside + 2 * admission->is_doubtful;
    for (size_t i = 0; i < variant->number_count; i++)
        hash = hash * 131 + step_of(numbers[i], admission->is_doubtful);
    return mix(hash, 1) | 1;
}

static void take_verdict(struct size_class *class, struct verdict verdict)
{
    class->outcome = verdict.outcome;
    const char *why = verdict.outcome == OUTCOME_UNTRIED ? class->subject.variant->untriable
                                                         : outcomes[verdict.outcome].why;
    if (verdict.choice == ORIGINAL)
        __atomic_store_n(&class->why, why ? why : outcomes[verdict.outcome].why, __ATOMIC_RELAXED);
    __atomic_store_n(&class->choice, verdict.choice, __ATOMIC_RELEASE);
}

static int fastest_candidate(const struct variant *variant, const struct readings *readings)
{
    int best = 0;
    for (int i = 1; i < (int)variant->candidate_count; i++)
        if (least_ticks(readings, i) &&
            LEAST_GAIN * least_ticks(readings, i) < least_ticks(readings, best))
            best = i;
    return best;
}

static double gain_of(const struct readings *readings, int choice)
{
    uint64_t ticks = least_ticks(readings, choice);
    return ticks ? (double)least_ticks(readings, ORIGINAL) / (double)ticks : 0;
}

static struct verdict judge(const struct probe *probe)
{
    if (report_difference(probe->kernel, probe->variant, probe->readings,
                          ", so the original runs on this machine"))
        return (struct verdict){OUTCOME_DIFFERS, ORIGINAL};
    int best = fastest_candidate(probe->variant, probe->readings);
    double gain = gain_of(probe->readings, best);
    if (runtime.trace)
        fprintf(stderr, "gaia: trial of %s: candidate %d of %zu agrees, at %.2fx (%s)\n",
                probe->kernel->name, best + 1, probe->variant->candidate_count, gain,
                runtime.simulator ? "simulated" : "measured");
    return gain >= LEAST_GAIN ? (struct verdict){OUTCOME_TUNED, best}
                              : (struct verdict){OUTCOME_SLOWER, ORIGINAL};
}

static void settle(struct probe *probe)
{
    struct size_class *class = probe->class;
    const struct subject *subject = &class->subject;
    struct verdict verdict =
        class->needs_trial ? judge(probe) : (struct verdict){class->outcome, class->choice};
    /* Code that was wrong once is trusted at no size. */
    if (verdict.outcome == OUTCOME_DIFFERS) {
        __atomic_store_n(&probe->variant->has_differed, true, __ATOMIC_RELAXED);
        note_store(&(struct subject){subject->variant, subject->device}, "differs", verdict,
                   probe->launch, probe->readings);
    }
    take_verdict(class, note_store(subject, "json", verdict, probe->launch, probe->readings));
    if (verdict.outcome == OUTCOME_OUTSIDE)
        note_news(subject);
}

static void probe_release(struct probe *probe, enum class_state state)
{
    will_revoke(&probe->will, &probe->class->subject);
    __atomic_store_n(&probe->class->state, state, __ATOMIC_RELEASE);
    free(probe->launch);
    free(probe);
}

static bool lock_probes(unsigned long yields)
{
    for (; __atomic_exchange_n(&probes.is_locked, true, __ATOMIC_ACQUIRE); sched_yield())
        if (!yields--)
            return false;
    return true;
}

/* Settles each class whose probe is over. With `is_last_chance`, the others are given up. */
static COLD void collect(bool is_last_chance)
{
    /* A signal handler may call exit() on the very thread that has the lock. */
    if (probes.process != getpid() || !lock_probes(is_last_chance ? YIELDS_AT_EXIT : 0))
        return;
    struct aside aside = step_aside();
    for (struct probe **link = &probes.pending, *probe; (probe = *link);) {
        bool exists = still_exists(probe->readings);
        bool is_over = exists && __atomic_load_n(&probe->readings->end, __ATOMIC_ACQUIRE);
        if (exists && !is_over && !is_last_chance) {
            link = &probe->next;
            continue;
        }
        __atomic_store_n(link, probe->next, __ATOMIC_RELAXED);
        if (is_over && !probe->failed)
            settle(probe);
        if (is_over)
            destroy_pool_if_there(&probe->room);
        __atomic_sub_fetch(&probes.holding, probe->room.pool != NULL, __ATOMIC_RELAXED);
        probe_release(probe, is_over && !probe->failed ? CLASS_SETTLED : CLASS_WANTS_PROBE);
    }
    step_back(aside);
    __atomic_store_n(&probes.is_locked, false, __ATOMIC_RELEASE);
}

static void write_counts(const struct variant *variant, const struct device *device)
{
    struct draft draft = {0};
    for (struct size_class *class = variant->classes; class < variant->classes + MOST_CLASSES;
         class ++) {
        if (class->subject.device != device)
            continue;
        if (draft.out) {
            fputs(",\n", draft.out);
        } else if (writable_path(&(struct subject){variant, device}, "counts", draft.path) &&
                   draft_open(&draft)) {
            fprintf(draft.out, "{\"format\":1,\"entry\":\"%s\",\"launches\":{\n",
                    variant->entry_id);
        } else {
            return;
        }
        fprintf(draft.out, "\"%016llx\":[%lu,%lu]", (unsigned long long)class->subject.size_class,
                class->tuned, class->original);
    }
    if (!draft.out)
        return;
    fputs("}}\n", draft.out);
    draft_publish(&draft, true);
    fclose(draft.out);
}

static void finish(void)
{
    if (probes.process != getpid())
        return;
    if (__atomic_load_n(&probes.pending, __ATOMIC_RELAXED))
        collect(true);
    for (struct kernel *kernel = gaia_kernels; kernel < gaia_kernels + gaia_kernel_count; kernel++)
        for (size_t i = 0; i < kernel->variant_count; i++)
            for (int model = 0; kernel->variants[i].classes && model < MAX_DEVICES; model++)
                if (runtime.devices[model].model == model)
                    write_counts(&kernel->variants[i], &runtime.devices[model]);
}

static void start_probes(void)
{
    probes.process = getpid();
    atexit(finish);
}

/* What is settled without a trial, if anything. */
static bool is_given(const struct subject *subject, bool is_outside, struct verdict *verdict)
{
    const struct variant *variant = subject->variant;
    *verdict = (struct verdict){OUTCOME_OUTSIDE, ORIGINAL};
    if (is_outside)
        return true;
    for (const struct known_verdict *known = variant->known;
         known < variant->known + variant->known_count; known++) {
        *verdict = (struct verdict){known->choice == ORIGINAL ? OUTCOME_SLOWER : OUTCOME_TUNED,
                                    known->choice};
        if (known->size_class == subject->size_class &&
            !strcmp(known->gpu, subject->device->product))
            return true;
    }
    *verdict = variant->is_measured ? (struct verdict){OUTCOME_TUNED, 0}
                                    : (struct verdict){OUTCOME_UNTRIED, ORIGINAL};
    return variant->is_measured || variant->untriable;
}

static COLD void load_class(struct size_class *class, const struct admission *admission,
                            uint64_t size_class, bool is_outside)
{
    static int state;
    int saved_errno = errno;
    once(&state, start_probes);
    struct variant *variant = admission->variant;
    const struct device *device = &runtime.devices[admission->device->model];
    const struct subject *subject = &class->subject;
    class->subject = (struct subject){variant, device, size_class};
    class->choice = ORIGINAL;
    class->why = "its trial is not over";
    struct verdict verdict;
    if (!is_outside && note_load(&(struct subject){variant, device}, "differs", &verdict))
        __atomic_store_n(&variant->has_differed, true, __ATOMIC_RELAXED);
    bool is_noted = note_load(subject, "json", &verdict);
    if (!is_noted && !is_outside) {
        will_execute(admission->kernel, subject);
        is_noted = note_load(subject, "json", &verdict);
    }
    class->needs_trial = !is_noted && !is_given(subject, is_outside, &verdict);
    if (!class->needs_trial)
        take_verdict(class, verdict);
    errno = saved_errno;
    __atomic_store_n(&class->state, is_noted ? CLASS_SETTLED : CLASS_WANTS_PROBE, __ATOMIC_RELEASE);
}

static COLD struct size_class *make_classes(struct variant *variant)
{
    struct size_class *classes = calloc(MOST_CLASSES, sizeof *classes), *other = NULL;
    if (__atomic_compare_exchange_n(&variant->classes, &other, classes, false, __ATOMIC_ACQ_REL,
                                    __ATOMIC_ACQUIRE))
        return classes;
    free(classes);
    return other;
}

/* NULL where the table is full. */
static struct size_class *find_class(const struct admission *admission, const struct launch *launch,
                                     bool is_outside)
{
    struct variant *variant = admission->variant;
    struct size_class *classes = __atomic_load_n(&variant->classes, __ATOMIC_ACQUIRE);
    if (!classes && !(classes = make_classes(variant)))
        return NULL;
    uint64_t size_class = classify(admission, launch, is_outside);
    uint64_t slot = size_class + 2 * (uint64_t)admission->device->model;
    for (size_t i = 0; i < MOST_CLASSES / 8; i++) {
        struct size_class *class = &classes[((slot >> 32) + i) % MOST_CLASSES];
        uint64_t found = __atomic_load_n(&class->slot, __ATOMIC_RELAXED);
        if (!found && __atomic_compare_exchange_n(&class->slot, &found, slot, false,
                                                  __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            load_class(class, admission, size_class, is_outside);
        else if (found != slot)
            continue;
        while (__atomic_load_n(&class->state, __ATOMIC_ACQUIRE) == CLASS_NEW)
            sched_yield();
        return class;
    }
    return NULL;
}

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static bool await_stamp(const uint64_t *stamp, double deadline)
{
    while (!__atomic_load_n(stamp, __ATOMIC_ACQUIRE)) {
        if (seconds_now() >= deadline)
            return false;
        nanosleep(&(struct timespec){0, POLL_NANOSECONDS}, NULL);
    }
    return true;
}

/* Returns why there was no trial, or NULL. */
static const char *run_trial(struct probe *probe, const struct admission *admission,
                             const struct launch *launch)
{
    const struct variant *variant = admission->variant;
    struct readings *readings = probe->readings;
    struct trial trial = {admission, launch, readings};
    const char *why = trial_prepare(&trial);
    if (why)
        return why;
    will_write(&probe->will, &probe->class->subject, probe->launch);
    /* The program's own work might be waiting for this thread. */
    bool is_idle = trial.is_idle;
    double deadline = is_idle ? seconds_now() + PATIENCE_SECONDS : 0;
    trial_begin(&trial);
    trial_queue_round(&trial, 0, true);
    if (!is_idle)
        trial_queue_round(&trial, 1, true);
    /* The simulator's times do not vary. */
    for (int round = 1;
         is_idle && !runtime.simulator && round < MOST_ROUNDS && !trial.failed &&
         await_stamp(&readings->clock[round - 1][variant->candidate_count][1], deadline);
         round++)
        trial_queue_round(&trial, round,
                          gain_of(readings, fastest_candidate(variant, readings)) < CLEAR_GAIN);
    trial_end(&trial);
    if (await_stamp(&readings->end, trial.failed ? 0 : deadline)) {
        destroy_pool(trial.room.pool);
    } else {
        probe->room = trial.room;
        will_soften(&probe->will, &probe->class->subject);
    }
    probe->failed = trial.failed;
    return NULL;
}

static void add_pending(struct probe *probe)
{
    lock_probes(~0ul);
    probe->next = probes.pending;
    __atomic_add_fetch(&probes.holding, probe->room.pool != NULL, __ATOMIC_RELAXED);
    __atomic_store_n(&probes.pending, probe, __ATOMIC_RELAXED);
    __atomic_store_n(&probes.is_locked, false, __ATOMIC_RELEASE);
}

static bool queue_stamp(const struct probe *probe, const struct launch *launch, uint64_t *stamp)
{
    tell_simulator(GUARDS_WORK);
    bool is_queued = queue_instrument(probe->variant, (struct instrument_order){stamp},
                                      launch->stream, FOR_TRIAL);
    tell_simulator(is_queued && stamp != &probe->readings->end ? PROGRAMS_TIMED_WORK
                                                               : PROGRAMS_WORK);
    return is_queued;
}

/* Each attempt that fails doubles the launches until the next. */
static bool claim_probe(struct size_class *class, const struct launch *launch)
{
    if (is_capturing(launch->stream)) {
        if (class->needs_trial)
            __atomic_store_n(&class->why, "the stream is being captured", __ATOMIC_RELAXED);
        return false;
    }
    unsigned long attempts = __atomic_add_fetch(&class->attempts, 1, __ATOMIC_RELAXED);
    int state = CLASS_WANTS_PROBE;
    return !(attempts & (attempts - 1)) &&
           __atomic_compare_exchange_n(&class->state, &state, CLASS_PROBING, false,
                                       __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

/* Runs a trial; or returns a probe that has stamped the start of the launch, for probe_end(). */
static COLD struct probe *probe_begin(struct size_class *class, struct admission *admission,
                                      const struct launch *launch)
{
    struct probe *probe = calloc(1, sizeof *probe);
    if (!probe || !claim_probe(class, launch)) {
        free(probe);
        return NULL;
    }
    struct aside aside = step_aside();
    admission->explains = true;
    *probe =
        (struct probe){NULL,
                       admission->kernel,
                       admission->variant,
                       class,
                       new_readings(),
                       describe_launch(&class->subject, launch, check_contract(launch, admission))};
    bool is_trial = class->needs_trial;
    const char *why =
        probe->readings && probe->launch ? NULL : "there is too little memory for a trial";
    if (!why && is_trial)
        why = run_trial(probe, admission, launch);
    else if (!why &&
             !(device_of(launch->stream) >= 0 && load_runner(admission, launch, class->choice) &&
               queue_stamp(probe, launch, &probe->readings->clock[0][1 + class->choice][0])))
        why = "it cannot be timed";
    if (is_trial)
        __atomic_store_n(&class->why,
                         why             ? why
                         : probe->failed ? "its trial met a HIP error"
                                         : "its trial is not over",
                         __ATOMIC_RELAXED);
    if (why)
        probe_release(probe, CLASS_WANTS_PROBE);
    else if (is_trial)
        add_pending(probe);
    step_back(aside);
    if (!why && is_trial)
        collect(false);
    return why || is_trial ? NULL : probe;
}

/* `choice` is what ran. Its error, if it had one, must stay for the program to find. */
static COLD void probe_end(struct probe *probe, const struct launch *launch, int choice, int status)
{
    struct readings *readings = probe->readings;
    if (status != HIP_SUCCESS || choice != probe->class->choice) {
        tell_simulator(PROGRAMS_WORK);
        probe_release(probe, CLASS_WANTS_PROBE);
        return;
    }
    probe->failed = !queue_stamp(probe, launch, &readings->clock[0][1 + choice][1]) ||
                    !queue_stamp(probe, launch, &readings->end);
    (void)hipGetLastError();
    add_pending(probe);
}

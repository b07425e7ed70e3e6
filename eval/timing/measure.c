/* Each round gives a ratio of two times taken moments apart, so drift cancels. The interval for the
 * median of those ratios comes from their order alone, and assumes nothing about their spread. */
#include "eval/timing/measure.h"

#include "eval/data/values.h"

#include <math.h>

/* Fewer than six values cannot bracket their median with 95% confidence. */
#define MIN_ROUNDS 6
#define MAX_ROUNDS 30
#define NARROW 1.02
/* Where the buffers happen to lie shifts every round of a process alike, by about this much. */
#define LEAST_GAIN 1.02
/* Events cannot tell shorter times apart. */
#define LEAST_SECONDS 1e-7

double measure_median(double *values, unsigned count)
{
    values_sort(values, count);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

/* How many values at each end may lie outside the interval: the tail of a binomial under 2.5%. */
static unsigned outliers_allowed(unsigned count)
{
    double term = ldexp(1, -(int)count), tail = term;
    for (unsigned outside = 0;; outside++) {
        term *= (double)(count - outside) / (outside + 1);
        tail += term;
        if (tail > 0.025)
            return outside;
    }
}

bool measure_shows_gain(double speedup_low)
{
    return speedup_low > LEAST_GAIN;
}

static bool is_settled(const struct measurement *measurement, bool rough)
{
    bool is_clear = measure_shows_gain(measurement->speedup_low) || measurement->speedup_high < 1;
    return measurement->speedup_high <= measurement->speedup_low * NARROW || (rough && is_clear);
}

int measure_pair(struct measurement *measurement, measure_function take, void *context, bool rough)
{
    double times[2][MAX_ROUNDS], ratios[MAX_ROUNDS];
    unsigned count = 0;
    *measurement = (struct measurement){0};
    while (count < MAX_ROUNDS) {
        for (unsigned turn = 0; turn < 2; turn++) {
            bool is_candidate = (count + turn) % 2;
            double seconds;
            if (take(context, count, is_candidate, &seconds) < 0)
                return -1;
            times[is_candidate][count] = fmax(seconds, LEAST_SECONDS);
        }
        ratios[count] = times[false][count] / times[true][count];
        /* Looking only now and then keeps a lucky streak from ending it. */
        if (++count % MIN_ROUNDS)
            continue;
        measurement->speedup = measure_median(ratios, count);
        measurement->speedup_low = ratios[outliers_allowed(count)];
        measurement->speedup_high = ratios[count - 1 - outliers_allowed(count)];
        if (is_settled(measurement, rough))
            break;
    }
    measurement->reference_seconds = measure_median(times[false], count);
    measurement->seconds = measure_median(times[true], count);
    return 0;
}

/* Prices, and the dollar cap. A request is sent only if its worst case fits under the cap. */
#include "agent/model/provider.h"
#include "base/asset.h"
#include "base/log.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A reply shorter than this is unlikely to hold a kernel, so it is not worth paying for. */
#define FEWEST_USEFUL_TOKENS 4000
/* Above those of any model that either protocol is known to serve. */
#define CAUTIOUS_PRICES "30,150"

enum price {
    INPUT,
    OUTPUT,
    CACHE_READ,
    CACHE_WRITE,
};

/* Reads the first line of `text`. */
static bool parse_prices(const char *text, double *prices)
{
    SCOPED(strvec) words = {0};
    SCOPED_TEXT *line = xmemdup(text, strcspn(text, "\n"));
    strvec_split(&words, line, ",");
    bool ok = words.count >= 2 && words.count <= 4;
    for (size_t i = 0; ok && i < words.count; i++)
        ok = text_to_double(words.items[i], &prices[i]) && isfinite(prices[i]) && prices[i] >= 0;
    prices[CACHE_READ] = words.count > CACHE_READ ? prices[CACHE_READ] : prices[INPUT];
    prices[CACHE_WRITE] = words.count > CACHE_WRITE ? prices[CACHE_WRITE] : prices[INPUT] * 1.25;
    return ok;
}

static const char *listed_prices(const char *name)
{
    SCOPED_TEXT *start = xasprintf("\n%s ", name);
    const char *row = strstr(asset_text("agent/model/assets/prices.txt"), start);
    return row ? row + strlen(name) + 1 : NULL;
}

/*
 * Only a server that gets a key can send a bill. Over plain HTTP it is taken for the user's own,
 * to which a key means nothing, unless the user has set a cap.
 */
int account_open(struct model *model, struct error *err)
{
    const char *text = settings_text(model->settings, SETTING_MODEL_PRICES);
    bool capped = model->settings->values[SETTING_MAX_DOLLARS] != NULL;
    text = text || !model->provider ? text : listed_prices(model->name);
    model->priced = text != NULL;
    if (!text && model->has_key && (capped || text_starts_with(model->url, "https:"))) {
        text = CAUTIOUS_PRICES;
        log_warning("the prices of '%s' are unknown, so GAIA_MAX_DOLLARS takes the cautious "
                    "GAIA_MODEL_PRICES=%s (dollars a million tokens: input,output); set the real "
                    "ones, or 0,0 if it is free",
                    model->name, text);
    } else if (!text && capped) {
        log_warning("the model is taken to be free, so GAIA_MAX_DOLLARS does not limit it; if it "
                    "is not, set GAIA_MODEL_PRICES");
    }
    if (!text || parse_prices(text, model->prices))
        return 0;
    return error_set(err, ERROR_INPUT,
                     "GAIA_MODEL_PRICES is '%s', but must be dollars a million tokens, as "
                     "input,output[,cache read[,cache write]], such as 5,25",
                     text);
}

static double price(const double *prices, const struct model_usage *usage)
{
    return ((double)usage->input * prices[INPUT] + (double)usage->output * prices[OUTPUT] +
            (double)usage->cache_read * prices[CACHE_READ] +
            (double)usage->cache_write * prices[CACHE_WRITE]) /
           1e6;
}

double account_reserve(struct model *model, int64_t prompt_tokens, int64_t *max_tokens)
{
    const double *prices = model->prices;
    double cap = settings_number(model->settings, SETTING_MAX_DOLLARS);
    double prompt = (double)prompt_tokens * fmax(prices[INPUT], prices[CACHE_WRITE]) / 1e6;
    double token = prices[OUTPUT] / 1e6, wanted = prompt + (double)*max_tokens * token;
    double least = prompt + fmin((double)*max_tokens, FEWEST_USEFUL_TOKENS) * token;

    pthread_mutex_lock(&model->lock);
    while (model->in_flight && model->spent + model->reserved + wanted > cap)
        pthread_cond_wait(&model->settled, &model->lock);
    double left = cap - model->spent - model->reserved, amount = -1;
    if (left >= least) {
        amount = fmin(wanted, left);
        if (amount < wanted)
            *max_tokens = (int64_t)((amount - prompt) / token);
        model->reserved += amount;
        model->in_flight++;
    }
    pthread_mutex_unlock(&model->lock);
    return amount;
}

void account_settle(struct model *model, double reserved, struct model_usage *usage)
{
    usage->dollars = model->priced || !usage->requests ? price(model->prices, usage) : NAN;
    pthread_mutex_lock(&model->lock);
    model_add_usage(model, usage);
    model->reserved = --model->in_flight ? model->reserved - reserved : 0;
    pthread_cond_broadcast(&model->settled);
    pthread_mutex_unlock(&model->lock);
}

void model_add_usage(struct model *model, const struct model_usage *usage)
{
    model_usage_add(&model->usage, usage);
    model_charge(model, isnan(usage->dollars) ? price(model->prices, usage) : usage->dollars);
}

double model_charge(struct model *model, double dollars)
{
    return model->spent += dollars;
}

struct model_usage model_total_usage(const struct model *model)
{
    return model ? model->usage : (struct model_usage){0};
}

void model_usage_add(struct model_usage *total, const struct model_usage *part)
{
    total->requests += part->requests;
    total->input += part->input;
    total->cache_read += part->cache_read;
    total->cache_write += part->cache_write;
    total->output += part->output;
    total->dollars += part->dollars;
}

void model_usage_put(const struct model_usage *usage, json_t *object)
{
    json_put_int(object, "requests", usage->requests);
    json_t *tokens = json_put_object(object, "tokens");
    json_put_int(tokens, "input", usage->input);
    json_put_int(tokens, "cache_read", usage->cache_read);
    json_put_int(tokens, "cache_write", usage->cache_write);
    json_put_int(tokens, "output", usage->output);
    json_put_number(object, "dollars", usage->dollars);
}

struct model_usage model_usage_get(const json_t *object)
{
    const json_t *tokens = json_object_get(object, "tokens");
    return (struct model_usage){
        .requests = json_get_int(object, "requests", 0),
        .input = json_get_int(tokens, "input", 0),
        .cache_read = json_get_int(tokens, "cache_read", 0),
        .cache_write = json_get_int(tokens, "cache_write", 0),
        .output = json_get_int(tokens, "output", 0),
        .dollars = json_get_number(object, "dollars", NAN),
    };
}

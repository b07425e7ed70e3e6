/* Prices, and the dollar cap. A request is sent only if its worst case fits under the cap. */
#include "agent/model/provider.h"
#include "base/asset.h"
#include "base/text.h"

#include <math.h>

/* A reply shorter than this is unlikely to hold a kernel, so it is not worth paying for. */
#define FEWEST_USEFUL_TOKENS 4000

static bool parse_prices(const char *text, struct prices *prices)
{
    struct strvec words = {0};
    strvec_split(&words, text, ",");
    double values[4] = {0};
    bool ok = words.count >= 2 && words.count <= ARRAY_SIZE(values);
    for (size_t i = 0; ok && i < words.count; i++)
        ok = text_to_double(words.items[i], &values[i]) && isfinite(values[i]) && values[i] >= 0;
    *prices = (struct prices){values[0], values[1], words.count > 2 ? values[2] : values[0],
                              words.count > 3 ? values[3] : values[0] * 1.25};
    strvec_release(&words);
    return ok;
}

static bool find_listed_prices(const char *name, struct prices *prices)
{
    struct strvec lines = {0};
    strvec_split(&lines, asset_text("agent/model/assets/prices.txt"), "\n");
    bool found = false;
    for (size_t i = 0; !found && i < lines.count; i++) {
        const char *rest = text_after(lines.items[i], name);
        found = rest && *rest == ' ' && parse_prices(rest, prices);
    }
    strvec_release(&lines);
    return found;
}

int account_open(struct model *model, struct error *err)
{
    const char *given = settings_text(model->settings, SETTING_MODEL_PRICES);
    if (given && !parse_prices(given, &model->prices))
        return error_set(err, ERROR_INPUT,
                         "GAIA_MODEL_PRICES is '%s', but must be dollars a million tokens, as "
                         "input,output[,cache read[,cache write]], such as 5,25",
                         given);
    model->priced = given || (model->provider && find_listed_prices(model->name, &model->prices));
    return 0;
}

static double price(const struct prices *prices, const struct model_usage *usage)
{
    return ((double)usage->input * prices->input + (double)usage->output * prices->output +
            (double)usage->cache_read * prices->cache_read +
            (double)usage->cache_write * prices->cache_write) /
           1e6;
}

double account_reserve(struct model *model, int64_t prompt_tokens, int64_t *max_tokens)
{
    const struct prices *prices = &model->prices;
    double cap = settings_number(model->settings, SETTING_MAX_DOLLARS);
    double prompt = (double)prompt_tokens * fmax(prices->input, prices->cache_write) / 1e6;
    double token = prices->output / 1e6, wanted = prompt + (double)*max_tokens * token;
    double least = prompt + fmin((double)*max_tokens, FEWEST_USEFUL_TOKENS) * token;

    pthread_mutex_lock(&model->lock);
    while (model->in_flight && model->usage.dollars + model->reserved + wanted > cap)
        pthread_cond_wait(&model->settled, &model->lock);
    double left = cap - model->usage.dollars - model->reserved, amount = -1;
    /* A cap of nothing also stops a hosted model whose prices are unknown. */
    if (left >= least && (cap > 0 || model->priced || !model->own_endpoint)) {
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
    usage->dollars = price(&model->prices, usage);
    pthread_mutex_lock(&model->lock);
    model_usage_add(&model->usage, usage);
    model->reserved = --model->in_flight ? model->reserved - reserved : 0;
    pthread_cond_broadcast(&model->settled);
    pthread_mutex_unlock(&model->lock);
}

bool model_is_priced(const struct model *model)
{
    return model->priced;
}

void model_add_usage(struct model *model, const struct model_usage *usage)
{
    pthread_mutex_lock(&model->lock);
    model_usage_add(&model->usage, usage);
    pthread_mutex_unlock(&model->lock);
}

struct model_usage model_total_usage(struct model *model)
{
    pthread_mutex_lock(&model->lock);
    struct model_usage usage = model->usage;
    pthread_mutex_unlock(&model->lock);
    return usage;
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

void model_usage_put(const struct model_usage *usage, bool priced, json_t *object)
{
    json_put_int(object, "requests", usage->requests);
    json_t *tokens = json_put_object(object, "tokens");
    json_put_int(tokens, "input", usage->input);
    json_put_int(tokens, "cache_read", usage->cache_read);
    json_put_int(tokens, "cache_write", usage->cache_write);
    json_put_int(tokens, "output", usage->output);
    json_put_number(object, "dollars", priced || !usage->requests ? usage->dollars : NAN);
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
        .dollars = json_get_number(object, "dollars", 0),
    };
}

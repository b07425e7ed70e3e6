#include "cache/keyring.h"

#include "base/file.h"
#include "base/text.h"

#include <sodium.h>
#include <string.h>

#define SECRET_LABEL "gaia-secret-key-1"
#define PUBLIC_LABEL "gaia-public-key-1"
#define BASE64 sodium_base64_VARIANT_ORIGINAL
#define KEY_TEXT_SIZE sodium_base64_ENCODED_LEN(crypto_sign_PUBLICKEYBYTES, BASE64)

enum {
    KEY_FILE_LIMIT = 1 << 20
};

_Static_assert(sizeof(((struct keyring *)0)->secret) == crypto_sign_SECRETKEYBYTES, "secret key");
_Static_assert(sizeof(((struct keyring *)0)->public_key) >= KEY_TEXT_SIZE, "public key");

/* Decodes the word at the start of `text`, which must give exactly `size` bytes. */
static bool decode(const char *text, unsigned char *bytes, size_t size)
{
    size_t decoded = 0, length = text ? strcspn(text, " \t\n") : 0;
    /* libsodium 1.0.18 reads any byte above 127 as the alphabet's last letter. */
    for (size_t i = 0; i < length; i++)
        if (text[i] & 0x80)
            return false;
    return text &&
           sodium_base642bin(bytes, size, text, length, NULL, &decoded, NULL, BASE64) == 0 &&
           decoded == size;
}

static const char *after_label(const char *text, const char *label)
{
    const char *rest = text_after(text_skip_space(text), label);
    return rest ? text_skip_space(rest) : NULL;
}

static void adopt_seed(struct keyring *keyring, const unsigned char *seed)
{
    unsigned char public_key[crypto_sign_PUBLICKEYBYTES];
    crypto_sign_seed_keypair(public_key, keyring->secret, seed);
    sodium_bin2base64(keyring->public_key, sizeof(keyring->public_key), public_key,
                      sizeof(public_key), BASE64);
    strvec_push_unique(&keyring->trusted, keyring->public_key);
    keyring->can_sign = true;
}

static int load_secret(struct keyring *keyring, const char *path, struct error *err)
{
    SCOPED(buf) text = {0};
    unsigned char seed[crypto_sign_SEEDBYTES];
    int status = 0;
    /* CI systems hold secrets in variables, so the key itself may be here by mistake. */
    if (strstr(path, SECRET_LABEL))
        status = error_set(err, ERROR_INPUT, "it must name a file, but holds the key itself");
    else if (file_read_text(path, KEY_FILE_LIMIT, &text, err) < 0)
        status = -1;
    else if (decode(after_label(buf_str(&text), SECRET_LABEL), seed, sizeof(seed)))
        adopt_seed(keyring, seed);
    else
        status =
            error_set(err, ERROR_INPUT, "'%s' is not a secret key from 'gaia cache keygen'%s", path,
                      after_label(buf_str(&text), PUBLIC_LABEL) ? ", but a public one" : "");
    sodium_memzero(seed, sizeof(seed));
    if (text.data)
        sodium_memzero(text.data, text.len);
    return status < 0 ? error_prefix(err, "GAIA_SIGNING_KEY") : 0;
}

static int load_trusted(struct keyring *keyring, const char *path, struct error *err)
{
    SCOPED(strvec) lines = {0};
    int status = file_read_lines(path, KEY_FILE_LIMIT, &lines, err);
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i], *key = after_label(line, PUBLIC_LABEL);
        unsigned char bytes[crypto_sign_PUBLICKEYBYTES];
        if (decode(key, bytes, sizeof(bytes)))
            strvec_take(&keyring->trusted, xmemdup(key, KEY_TEXT_SIZE - 1));
        else if (*line && *line != '#')
            status = error_set(err, ERROR_INPUT,
                               "%s:%zu: %s; each line is the contents of a .pub file", path, i + 1,
                               after_label(line, SECRET_LABEL) ? "this is a secret key"
                                                               : "this is not a public key");
    }
    return status < 0 ? error_prefix(err, "GAIA_TRUSTED_KEYS") : 0;
}

int keyring_load(struct keyring *keyring, const struct settings *settings, struct error *err)
{
    const char *secret = settings_text(settings, SETTING_SIGNING_KEY);
    const char *trusted = settings_text(settings, SETTING_TRUSTED_KEYS);
    *keyring = (struct keyring){.has_list = trusted != NULL};
    if (sodium_init() < 0)
        BUG("cannot start libsodium");
    int status = trusted ? load_trusted(keyring, trusted, err) : 0;
    return secret && load_secret(keyring, secret, err) < 0 ? -1 : status;
}

void keyring_release(struct keyring *keyring)
{
    strvec_release(&keyring->trusted);
    sodium_memzero(keyring, sizeof(*keyring));
}

/* The id covers every field; the rest is repeated so that the statement reads alone. */
static char *statement(const struct entry *entry)
{
    return xasprintf("gaia-entry;%d;%s;%s;%s", ENTRY_FORMAT, entry_place(entry).text, entry->inputs,
                     entry->id);
}

void keyring_sign(const struct keyring *keyring, struct entry *entry)
{
    unsigned char signature[crypto_sign_BYTES];
    char text[sodium_base64_ENCODED_LEN(sizeof(signature), BASE64)];
    SCOPED_TEXT *message = statement(entry);
    crypto_sign_detached(signature, NULL, (unsigned char *)message, strlen(message),
                         keyring->secret);
    sodium_bin2base64(text, sizeof(text), signature, sizeof(signature), BASE64);
    text_replace(&entry->signature, xasprintf("%s %s", keyring->public_key, text));
}

static bool is_genuine(const struct entry *entry)
{
    unsigned char key[crypto_sign_PUBLICKEYBYTES], signature[crypto_sign_BYTES];
    const char *second = strchr(entry->signature, ' ');
    if (!second || strpbrk(second + 1, " \t") || !decode(entry->signature, key, sizeof(key)) ||
        !decode(second + 1, signature, sizeof(signature)))
        return false;
    SCOPED_TEXT *message = statement(entry);
    return !crypto_sign_verify_detached(signature, (unsigned char *)message, strlen(message), key);
}

int keyring_check(const struct keyring *keyring, const struct entry *entry, struct error *err)
{
    if (!entry->signature)
        return error_set(err, ERROR_INPUT, "it is unsigned");
    if (!entry->is_brief && !is_genuine(entry))
        return error_set(err, ERROR_INPUT, "it was altered: its signature does not match");
    SCOPED_TEXT *signer = xmemdup(entry->signature, strcspn(entry->signature, " "));
    if (strvec_contains(&keyring->trusted, signer))
        return 0;
    return error_set(err, ERROR_INPUT,
                     "it is signed by an unknown key (%s), which GAIA_TRUSTED_KEYS does not list",
                     signer);
}

int keyring_generate(const char *path, const char *owner, struct error *err)
{
    if (sodium_init() < 0)
        BUG("cannot start libsodium");
    unsigned char seed[crypto_sign_SEEDBYTES];
    char seed_text[sodium_base64_ENCODED_LEN(sizeof(seed), BASE64)];
    SCOPED(keyring) keyring = {0};
    randombytes_buf(seed, sizeof(seed));
    adopt_seed(&keyring, seed);
    sodium_bin2base64(seed_text, sizeof(seed_text), seed, sizeof(seed), BASE64);

    SCOPED_TEXT *public_path = xasprintf("%s.pub", path);
    SCOPED_TEXT *secret = xasprintf(SECRET_LABEL " %s\n", seed_text);
    SCOPED_TEXT *public = xasprintf(PUBLIC_LABEL " %s %.*s\n", keyring.public_key,
                                    (int)strcspn(owner, "\r\n"), owner);
    int status = 0;
    if (file_exists(path) || file_exists(public_path))
        status = error_set(err, ERROR_INPUT, "'%s' exists, and a key is never overwritten",
                           file_exists(path) ? path : public_path);
    else if (file_write_durably(path, secret, strlen(secret), 0600, err) < 0 ||
             file_write_durably(public_path, public, strlen(public), 0644, err) < 0)
        status = -1;
    sodium_memzero(seed, sizeof(seed));
    sodium_memzero(seed_text, sizeof(seed_text));
    sodium_memzero(secret, strlen(secret));
    return status;
}

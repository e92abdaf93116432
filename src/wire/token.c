#include "wire/token.h"

#include "base/alloc.h"
#include "base/file.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <stdio.h>
#include <string.h>

#define TOKEN_FILE_MAX_BYTES 4096
#define BLANKS " \t\r\n"

// Editors add byte-order marks, and PowerShell saves UTF-16. A token is ASCII, so its text is
// what remains without the mark and the zero bytes.
static void undo_encoding(char *text, size_t *length)
{
    const bool wide = !strncmp(text, "\xff\xfe", 2) || !strncmp(text, "\xfe\xff", 2);
    size_t kept = 0;
    for (size_t at = wide ? 2 : strncmp(text, "\xef\xbb\xbf", 3) ? 0 : 3; at < *length; at++)
        if (text[at] || !wide)
            text[kept++] = text[at];
    text[kept] = '\0';
    *length = kept;
}

static int take(const char *text, size_t length, const char *origin, struct token *token,
                struct error *error)
{
    const size_t start = strspn(text, BLANKS);
    while (length > start && text[length - 1] && strchr(BLANKS, text[length - 1]))
        length--;
    length -= start;
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)text[start + i] < ' ' || (unsigned char)text[start + i] > '~')
            return REFUSE(error,
                          "cannot use the token in %s: it is not one line of printable ASCII. "
                          "Put the token there and nothing else.",
                          origin);
    if (length == 0 || length >= sizeof token->text)
        return REFUSE(error,
                      "cannot use the token in %s: it is %s. Make one with `openssl rand -hex 16`.",
                      origin, length ? "over 256 characters long" : "empty");
    memcpy(token->text, text + start, length);
    return 0;
}

int token_load(const char *file, struct token *token, struct error *error)
{
    *token = (struct token){0};
    if (!file) {
        const char *text = getenv(TOKEN_VARIABLE);
        return text && *text ? take(text, strlen(text), TOKEN_VARIABLE, token, error) : 0;
    }
    size_t length;
    char *text = file_read(file, TOKEN_FILE_MAX_BYTES, &length, error);
    if (!text)
        return -1;
    undo_encoding(text, &length);
    const int status = take(text, length, file, token, error);
    free(text);
    return status;
}

void random_secret(void *bytes, size_t count)
{
    if (RAND_bytes(bytes, (int)count) != 1)
        abort(); // anything that went on from here could be guessed
}

void token_make(struct token *token)
{
    uint8_t bytes[16];
    random_secret(bytes, sizeof bytes);
    *token = (struct token){0};
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(token->text + 2 * i, 3, "%02x", bytes[i]);
}

struct proof proof_make(const void *key, size_t key_bytes, const char *purpose, const void *data,
                        size_t data_bytes)
{
    const size_t purpose_bytes = strlen(purpose) + 1;
    unsigned char *text = alloc_zeroed(purpose_bytes + data_bytes, 1);
    memcpy(text, purpose, purpose_bytes);
    memcpy(text + purpose_bytes, data, data_bytes);
    struct proof proof;
    if (!HMAC(EVP_sha256(), key, (int)key_bytes, text, purpose_bytes + data_bytes, proof.bytes,
              NULL))
        abort();
    free(text);
    return proof;
}

bool proof_equal(const struct proof *a, const struct proof *b)
{
    return CRYPTO_memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

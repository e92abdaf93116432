#include "kernels/stage.h"

#include "base/alloc.h"

#include <openssl/evp.h>
#include <zlib.h>

#define GZIP_LEVEL 6
#define GZIP_WINDOW_BITS (15 + 16) // the 16 asks for gzip's header and checksum
#define GZIP_MEMORY_LEVEL 8
#define GCM_TAG_BYTES 16

const char *const stage_names[] = {"md5", "sha1", "sha256", "sha512", "gzip", "aes", NULL};

struct stage_chain {
    struct stage_list stages;
    EVP_MD_CTX *digests[STAGE_COUNT];
    EVP_CIPHER_CTX *cipher;
    uint64_t nonce[2];
    z_stream deflater, inflater; // without gzip, the second only holds the piece that was loaded
    unsigned char outcomes[STAGE_COUNT][EVP_MAX_MD_SIZE];
};

bool stage_list_has(const struct stage_list *stages, enum stage stage)
{
    for (size_t i = 0; i < stages->count; i++)
        if (stages->items[i] == stage)
            return true;
    return false;
}

static bool changes_data(enum stage stage)
{
    return stage == STAGE_GZIP || stage == STAGE_AES;
}

bool stage_list_ends_in_sha512(const struct stage_list *stages)
{
    for (size_t i = stages->count; i-- > 0 && !changes_data(stages->items[i]);)
        if (stages->items[i] == STAGE_SHA512)
            return true;
    return false;
}

static bool open_digest(struct stage_chain *chain, enum stage stage, const EVP_MD *algorithm)
{
    chain->digests[stage] = EVP_MD_CTX_new();
    return chain->digests[stage] && EVP_DigestInit_ex(chain->digests[stage], algorithm, NULL);
}

// Only the work matters, and a fixed key lets another process read the objects back.
static bool open_cipher(struct stage_chain *chain)
{
    const uint64_t key[4] = {1, 2, 3, 4};
    chain->cipher = EVP_CIPHER_CTX_new();
    return chain->cipher &&
           EVP_EncryptInit_ex(chain->cipher, EVP_aes_256_gcm(), NULL, (const unsigned char *)key,
                              (const unsigned char *)chain->nonce);
}

static bool open_stage(struct stage_chain *chain, enum stage stage)
{
    switch (stage) {
    case STAGE_MD5:
        return open_digest(chain, stage, EVP_md5());
    case STAGE_SHA1:
        return open_digest(chain, stage, EVP_sha1());
    case STAGE_SHA256:
        return open_digest(chain, stage, EVP_sha256());
    case STAGE_SHA512:
        return open_digest(chain, stage, EVP_sha512());
    case STAGE_GZIP:
        return inflateInit2(&chain->inflater, GZIP_WINDOW_BITS) == Z_OK &&
               deflateInit2(&chain->deflater, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS,
                            GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK;
    default:
        return open_cipher(chain);
    }
}

struct stage_chain *stage_chain_new(const struct stage_list *stages, struct error *error)
{
    struct stage_chain *chain = alloc_zeroed(1, sizeof *chain);
    chain->stages = *stages;
    for (size_t i = 0; i < stages->count; i++) {
        if (open_stage(chain, stages->items[i]))
            continue;
        error_set(error, ERROR_REFUSED,
                  "cannot set up the %s stage: this machine's libraries do not offer it, as in "
                  "FIPS mode. Leave it out of --stage.",
                  stage_names[stages->items[i]]);
        stage_chain_free(chain);
        return NULL;
    }
    return chain;
}

void stage_chain_free(struct stage_chain *chain)
{
    if (!chain)
        return;
    for (size_t i = 0; i < STAGE_COUNT; i++)
        EVP_MD_CTX_free(chain->digests[i]);
    EVP_CIPHER_CTX_free(chain->cipher);
    deflateEnd(&chain->deflater);
    inflateEnd(&chain->inflater);
    free(chain);
}

void stage_chain_start(struct stage_chain *chain, uint64_t number)
{
    chain->nonce[0] = number;
    if (chain->cipher)
        EVP_EncryptInit_ex(chain->cipher, NULL, NULL, NULL, (const unsigned char *)chain->nonce);
    if (stage_list_has(&chain->stages, STAGE_GZIP))
        inflateReset(&chain->inflater);
}

static void feed_digest(struct stage_chain *chain, enum stage stage, const unsigned char *data,
                        size_t bytes, bool last)
{
    EVP_DigestUpdate(chain->digests[stage], data, bytes);
    if (last) {
        EVP_DigestFinal_ex(chain->digests[stage], chain->outcomes[stage], NULL);
        EVP_DigestInit_ex(chain->digests[stage], NULL, NULL);
    }
}

static void feed_cipher(struct stage_chain *chain, unsigned char *data, size_t bytes, bool last)
{
    int length;
    EVP_EncryptUpdate(chain->cipher, data, &length, data, (int)bytes);
    if (last) {
        unsigned char *tag = chain->outcomes[STAGE_AES];
        EVP_EncryptFinal_ex(chain->cipher, tag, &length);
        EVP_CIPHER_CTX_ctrl(chain->cipher, EVP_CTRL_GCM_GET_TAG, GCM_TAG_BYTES, tag);
        stage_chain_start(chain, chain->nonce[0] + 1);
    }
}

static size_t feed_deflater(z_stream *deflater, unsigned char *data, size_t bytes, bool last,
                            unsigned char *packed)
{
    deflater->next_in = data;
    deflater->avail_in = (unsigned)bytes;
    deflater->next_out = packed;
    deflater->avail_out = (unsigned)(bytes + STAGE_SLACK_BYTES);
    deflate(deflater, last ? Z_FINISH : Z_NO_FLUSH);
    const size_t length = (size_t)(deflater->next_out - packed);
    if (last)
        deflateReset(deflater);
    return length;
}

size_t stage_chain_feed(struct stage_chain *chain, char *data, size_t bytes, bool last,
                        char *packed)
{
    unsigned char *piece = (unsigned char *)data;
    for (size_t i = 0; i < chain->stages.count; i++) {
        const enum stage stage = chain->stages.items[i];
        if (stage == STAGE_GZIP) {
            bytes = feed_deflater(&chain->deflater, piece, bytes, last, (unsigned char *)packed);
            piece = (unsigned char *)packed;
        } else if (stage == STAGE_AES) {
            feed_cipher(chain, piece, bytes, last);
        } else {
            feed_digest(chain, stage, piece, bytes, last);
        }
    }
    return bytes;
}

// Of gzip and aes, the one that data meets last; STAGE_COUNT without either.
static enum stage outermost(const struct stage_list *stages)
{
    for (size_t i = stages->count; i-- > 0;)
        if (changes_data(stages->items[i]))
            return stages->items[i];
    return STAGE_COUNT;
}

// GCM encrypts in counter mode, so to encrypt again is to decrypt, and costs the same.
void stage_chain_load(struct stage_chain *chain, char *stored, size_t bytes)
{
    chain->inflater.next_in = (unsigned char *)stored;
    chain->inflater.avail_in = (unsigned)bytes;
    if (outermost(&chain->stages) == STAGE_AES)
        feed_cipher(chain, chain->inflater.next_in, bytes, false);
}

ssize_t stage_chain_restore(struct stage_chain *chain, char *unpacked, size_t room, char **piece)
{
    z_stream *inflater = &chain->inflater;
    if (!stage_list_has(&chain->stages, STAGE_GZIP)) {
        const ssize_t bytes = inflater->avail_in;
        *piece = (char *)inflater->next_in;
        inflater->avail_in = 0;
        return bytes;
    }
    *piece = unpacked;
    inflater->next_out = (unsigned char *)unpacked;
    inflater->avail_out = (unsigned)room;
    const int status = inflate(inflater, Z_NO_FLUSH);
    const size_t bytes = room - inflater->avail_out;
    if (chain->cipher && outermost(&chain->stages) == STAGE_GZIP)
        feed_cipher(chain, (unsigned char *)unpacked, bytes, false);
    return status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR ? (ssize_t)bytes : -1;
}

const unsigned char *stage_chain_digest(const struct stage_chain *chain, enum stage stage)
{
    return chain->outcomes[stage];
}

// libcurl can sign too, but the versions that distributions ship disagree on how a path and a query
// are made canonical.
#include "jobs/ingest/url/s3.h"

#include "base/text.h"
#include "kernels/digest_text.h"

#include <openssl/hmac.h>
#include <string.h>
#include <time.h>

struct key {
    unsigned char bytes[SHA256_DIGEST_LENGTH];
};

static struct key authenticate(const void *key, size_t key_bytes, const char *text)
{
    struct key code;
    HMAC(EVP_sha256(), key, (int)key_bytes, (const unsigned char *)text, strlen(text), code.bytes,
         NULL);
    return code;
}

// The secret is narrowed by each part of the scope in turn: day, region, service and purpose.
static struct key signing_key(const char *secret, const char *scope)
{
    struct text_list parts = {0};
    text_split(scope, "/", &parts);
    char *start = text_format("AWS4%s", secret);
    struct key key = authenticate(start, strlen(start), parts.items[0]);
    for (size_t i = 1; i < parts.count; i++)
        key = authenticate(key.bytes, sizeof key, parts.items[i]);
    free(start);
    text_list_free(&parts);
    return key;
}

// `headers` are in lower case and in order. *names gets their list.
static struct digest_text request_digest(const struct http_request *request, const char *path,
                                         const struct text_list *headers, const char *payload,
                                         char **names)
{
    const int path_length = (int)strcspn(path, "?");
    char *canonical = text_format("%s\n%.*s\n%s\n", request->method, path_length, path,
                                  path[path_length] ? path + path_length + 1 : "");
    FOR_EACH (header, *headers) {
        const int name_length = (int)strcspn(header, ":");
        text_append(&canonical, "%.*s:%s\n", name_length, header, header + name_length + 2);
        text_append(names, "%s%.*s", *names ? ";" : "", name_length, header);
    }
    text_append(&canonical, "\n%s\n%s", *names, payload);
    const struct digest_text digest = sha256_text(canonical);
    free(canonical);
    return digest;
}

void s3_sign(const struct site_client *client, const struct http_request *request,
             struct text_list *headers)
{
    const struct s3_account *account = &client->site->location->account;
    char moment[sizeof "20240229T235959Z"];
    const time_t now = time(NULL);
    strftime(moment, sizeof moment, "%Y%m%dT%H%M%SZ", gmtime_r(&now, &(struct tm){0}));
    const char *host = strstr(request->url, "://") + strlen("://");
    const char *path = strchr(host, '/');
    const struct digest_text payload = request->body == BODY_SENT
                                           ? (struct digest_text){"UNSIGNED-PAYLOAD"}
                                           : sha256_text(request->xml ? request->xml : "");
    LIST_PUSH(*headers, text_format("host: %.*s", (int)(path - host), host));
    LIST_PUSH(*headers, text_format("x-amz-content-sha256: %s", payload.text));
    LIST_PUSH(*headers, text_format("x-amz-date: %s", moment));
    if (account->session_token)
        LIST_PUSH(*headers, text_format("x-amz-security-token: %s", account->session_token));

    char *names = NULL;
    char *scope = text_format("%.8s/%s/s3/aws4_request", moment, account->region);
    char *claim = text_format("AWS4-HMAC-SHA256\n%s\n%s\n%s", moment, scope,
                              request_digest(request, path, headers, payload.text, &names).text);
    const struct key key = signing_key(account->secret, scope);
    const struct key signature = authenticate(key.bytes, sizeof key, claim);
    LIST_PUSH(*headers, text_format("Authorization: AWS4-HMAC-SHA256 Credential=%s/%s, "
                                    "SignedHeaders=%s, Signature=%s",
                                    account->key_id, scope, names,
                                    digest_text(signature.bytes, sizeof signature).text));
    free(names);
    free(scope);
    free(claim);
}

// Removes a site's objects, with every version and delete marker. Nothing is deleted whose key does
// not start with the site's random name, whatever a listing says.
#include "jobs/ingest/url/s3.h"

#include "base/text.h"
#include "jobs/ingest/url/xml.h"

#include <openssl/evp.h>
#include <stdio.h>
#include <string.h>

#define MAX_KEYS 1000 // in one request

struct doomed {
    struct text_list keys, versions; // in step; a version may be ""
};

static void doom(struct doomed *doomed, const char *key, const char *version)
{
    text_list_add(&doomed->keys, key);
    text_list_add(&doomed->versions, version);
}

static void doomed_free(struct doomed *doomed)
{
    text_list_free(&doomed->keys);
    text_list_free(&doomed->versions);
}

// NULL where libcrypto has no MD5, as in FIPS mode.
static char *checksum_header(const char *text)
{
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned char encoded[2 * EVP_MAX_MD_SIZE];
    unsigned length;
    if (!EVP_Digest(text, strlen(text), digest, &length, EVP_md5(), NULL))
        return NULL;
    EVP_EncodeBlock(encoded, digest, (int)length);
    return text_format("Content-MD5: %s", encoded);
}

static bool delete_together(struct site_client *client, const struct doomed *doomed)
{
    char *list = text_copy("<Delete>");
    for (size_t i = 0; i < doomed->keys.count; i++) {
        char *entry = NULL;
        xml_append(&entry, "Key", doomed->keys.items[i]);
        if (doomed->versions.items[i][0])
            xml_append(&entry, "VersionId", doomed->versions.items[i]);
        text_append(&list, "<Object>%s</Object>", entry);
        free(entry);
    }
    text_append(&list, "</Delete>");
    char *url = text_format("%s?delete=", client->site->location->bucket_url);
    char *checksum = checksum_header(list);
    const struct http_reply reply =
        client_send(client, &(struct http_request){"POST", url, checksum, .xml = list});
    struct xml *answer = xml_parse(http_text(client->http));
    const bool gone =
        http_succeeded(&reply) && xml_find(answer, "DeleteResult") && !xml_find(answer, "Error");
    if (text_equal(xml_text(answer, "DeleteMarker"), "true"))
        client->site->versioned = true;
    xml_free(answer);
    free(checksum);
    free(url);
    free(list);
    return gone;
}

static bool delete_one(struct site_client *client, const char *key, const char *version)
{
    const struct location *location = client->site->location;
    char *name = http_escape(key + strlen(location->prefix), "/");
    char *id = http_escape(version, "");
    char *url = text_format("%s%s%s%s", location->url, name, *id ? "?versionId=" : "", id);
    const struct http_reply reply = client_delete(client, url);
    free(url);
    free(id);
    free(name);
    return client_is_gone(client, &reply);
}

// Some stores take only one key at a time. That also shows why a key was refused.
static bool delete_doomed(struct site_client *client, const struct doomed *doomed)
{
    if (doomed->keys.count > 1 && delete_together(client, doomed))
        return true;
    bool gone = true;
    for (size_t i = 0; i < doomed->keys.count && (gone || client->site->refusal.status); i++)
        gone &= delete_one(client, doomed->keys.items[i], doomed->versions.items[i]);
    return gone;
}

// By their names, which needs no right to list the bucket.
static bool delete_known(struct site_client *client)
{
    const struct site *site = client->site;
    const uint64_t end = site_end(site);
    const uint64_t last = end + (site->probe != PROBE_GONE);
    bool gone = true;
    for (uint64_t first = site->cleared; gone && first < last; first += MAX_KEYS) {
        struct doomed doomed = {0};
        for (uint64_t i = first; i < MIN(first + MAX_KEYS, last); i++) {
            char *key = site_object(site, site->location->prefix, i < end ? i : SITE_PROBE);
            doom(&doomed, key, "");
            free(key);
        }
        gone = delete_doomed(client, &doomed);
        doomed_free(&doomed);
    }
    return gone;
}

static bool give_up(struct site *site, const char *reason)
{
    site->refusal = (struct http_reply){.remedy = "Use a bucket without versions."};
    snprintf(site->refusal.summary, sizeof site->refusal.summary, "%s", reason);
    return false;
}

static bool list_versions(struct site_client *client, struct doomed *doomed)
{
    char *own = text_format("%s%s-", client->site->location->prefix, client->site->stem);
    const struct http_reply reply = s3_list(client, "versions", own);
    struct xml *answer = xml_parse(http_text(client->http));
    const struct xml *list = xml_find(answer, "ListVersionsResult");
    for (size_t i = 0; list && i < list->children.count; i++) {
        const struct xml *entry = list->children.items[i];
        if (text_starts(xml_text(entry, "Key"), own))
            doom(doomed, xml_text(entry, "Key"), xml_text(entry, "VersionId"));
    }
    const bool whole =
        list && (doomed->keys.count || !text_equal(xml_text(list, "IsTruncated"), "true"));
    xml_free(answer);
    free(own);
    if (!http_succeeded(&reply))
        client->site->refusal = reply;
    return http_succeeded(&reply) &&
           (whole || give_up(client->site, "the store does not list an object's versions"));
}

// What is deleted leaves the list, so its first page is all that is ever needed.
static bool delete_versions(struct site_client *client)
{
    struct doomed last = {0};
    bool going = true;
    do {
        struct doomed doomed = {0};
        going = list_versions(client, &doomed);
        if (doomed.keys.count && last.keys.count &&
            text_equal(doomed.keys.items[0], last.keys.items[0]) &&
            text_equal(doomed.versions.items[0], last.versions.items[0]))
            going = give_up(client->site, "the store still lists versions that it has deleted");
        going = going && delete_doomed(client, &doomed);
        doomed_free(&last);
        last = doomed;
    } while (going && last.keys.count);
    doomed_free(&last);
    return going;
}

bool s3_clear(struct site_client *client)
{
    const struct site *site = client->site;
    const bool aborted = s3_abort_uploads(client);
    if (site->cleared == site_end(site) && site->probe == PROBE_GONE)
        return aborted;
    // A deletion may be the first to show that there are versions.
    const bool deleted = site->versioned || delete_known(client);
    return (!site->versioned || delete_versions(client)) && deleted && aborted;
}

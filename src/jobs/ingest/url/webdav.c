// WebDAV, any server that takes PUT and DELETE, and Fedora.
#include "base/text.h"
#include "jobs/ingest/url/client.h"
#include "jobs/ingest/url/xml.h"

#include <string.h>

// In the Link header of a Linked Data Platform server, as Fedora is.
#define LINKED_DATA_VOCABULARY "www.w3.org/ns/ldp#"

static char *collection_url(const struct site *site)
{
    return text_format("%s%s/", site->location->url, site->stem);
}

static struct http_reply make_collection(struct site_client *client)
{
    struct site *site = client->site;
    char *url = collection_url(site);
    const bool was_there = site->collection_made;
    site->collection_made = true; // beforehand, for the clean-up process's sake
    const struct http_reply reply = client_send(client, &(struct http_request){"MKCOL", url});
    site->collection = site->collection_made =
        was_there || http_succeeded(&reply) || reply.abandoned;
    free(url);
    // A server without collections may still take objects.
    return reply.status && reply.status != 401 ? (struct http_reply){.status = 200} : reply;
}

static bool delete_all(struct site_client *client, url_deleter *delete_url)
{
    struct site *site = client->site;
    if (!site->collection_made)
        return client_delete_each(client, delete_url);
    char *url = collection_url(site);
    struct http_reply reply = delete_url(client, url);
    bool emptied = http_succeeded(&reply);
    // Some servers delete only an empty collection, and some have none but in name.
    if (!emptied && (emptied = client_delete_each(client, delete_url))) {
        site->probe = PROBE_GONE;
        reply = delete_url(client, url);
    }
    site->collection_made = !client_is_gone(client, &reply) || !emptied;
    free(url);
    return emptied;
}

static bool clear_webdav(struct site_client *client)
{
    return delete_all(client, client_delete);
}

// RFC 4331. Some servers say "no limit" with a negative figure.
static double ask_quota(struct site_client *client)
{
    client_send(client, &(struct http_request){
                            "PROPFIND", client->site->location->url, "Depth: 0",
                            .xml = "<?xml version=\"1.0\"?><propfind xmlns=\"DAV:\"><prop>"
                                   "<quota-available-bytes/></prop></propfind>"});
    struct xml *answer = xml_parse(http_text(client->http));
    const char *text = xml_text(answer, "quota-available-bytes");
    char *end;
    const double bytes = strtod(text, &end);
    const bool stated = end != text && bytes >= 0;
    xml_free(answer);
    return stated ? bytes : NAN;
}

static void recognise_fedora(const struct site_client *client, const struct http_request *request,
                             struct http_reply *reply)
{
    (void)request, (void)reply;
    if (client->site->probe == PROBE_SENT &&
        strstr(http_headers(client->http), LINKED_DATA_VOCABULARY))
        client->site->kind = &fedora_repository;
}

const struct repository webdav_repository = {
    .name = "webdav",
    .logs_in = true,
    .clear = clear_webdav,
    .open = make_collection,
    .room = ask_quota,
    .interpret = recognise_fedora,
};

// Fedora keeps a deleted object until its tombstone is deleted too.
static struct http_reply delete_with_tombstone(struct site_client *client, const char *url)
{
    const struct http_reply reply = client_delete(client, url);
    if (!http_succeeded(&reply) && reply.status != 410)
        return reply;
    char *tombstone = text_format("%s/fcr:tombstone", url);
    client_delete(client, tombstone);
    free(tombstone);
    return reply;
}

static bool clear_fedora(struct site_client *client)
{
    const bool gone = delete_all(client, delete_with_tombstone);
    client->site->collection &= client->site->collection_made;
    return gone;
}

const struct repository fedora_repository = {
    .name = "fedora",
    .logs_in = true,
    .clear = clear_fedora,
};

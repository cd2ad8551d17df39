/* What a cluster's web pages tell: its release, its clock, and whether the throttle will have figures. */
#include "engine/doctor/examination.h"
#include "engine/throttle/probe.h"

#define BEAN_PAUSE (500 * G_TIME_SPAN_MILLISECOND)
#define BEAN_TRIES 10

/* A table that does not exist yet has no server, so one of HBase's own tables stands in. */
static GArray *list_some_regions(const Patient *patient, const TableSettings *limits)
{
    if (patient->regions != NULL)
        return g_array_ref(patient->regions);
    Address address = *patient->table->endpoint.address;
    address.namespace_name = "hbase";
    address.table_name = "namespace";
    address.table = "hbase:namespace";
    g_autoptr(Table) table = table_open(patient->table->role, &address, limits, NULL);
    return table != NULL ? table_try_list_regions(table) : NULL;
}

static void read_release(Patient *patient, GBytes *status_page)
{
    g_autoptr(GRegex) release =
        g_regex_new("HBase Version</td>\\s*<td>([\\w.-]{1,40})", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (status_page != NULL && g_regex_match(release, g_bytes_get_data(status_page, NULL), 0, &match)) {
        g_free(patient->release);
        patient->release = g_match_info_fetch(match, 1);
    }
}

/* A server shows no figures for a moment after a region has opened or closed. */
static GBytes *fetch_bean(const ServerName *server, gint64 port, HttpClient *http, GError **error)
{
    for (int tries = 1;; tries++) {
        g_auto(Figures) figures = figures_none(0);
        g_autoptr(GBytes) bean = fetch_info_page(http, server, port, SERVER_BEAN, NULL, error);
        if (bean == NULL || parse_server_bean(span_of_bytes(bean), &figures))
            return g_steal_pointer(&bean);
        if (tries == BEAN_TRIES) {
            ferry_set_error(error, FERRY_ERROR_FAILED, "port %d of %s shows no region server's figures",
                            (int)port, server->host);
            return NULL;
        }
        g_usleep(BEAN_PAUSE);
    }
}

static gboolean ask_info_port(Patient *patient, const ServerName *server, gint64 port, HttpClient *http,
                              GError **error)
{
    g_autoptr(GBytes) bean = fetch_bean(server, port, http, error);
    if (bean == NULL)
        return FALSE;
    if (is_other_servers_bean(span_of_bytes(bean), server))
        return fail(error, FERRY_ERROR_FAILED, "port %d of %s is not its region server's", (int)port,
                    server->host);
    patient->figures = g_strdup_printf("the region servers' port %d", (int)port);
    if (patient->clock_ahead == 0)
        patient->clock_ahead = http_reply(http)->clock_ahead;
    g_autoptr(GBytes) page = fetch_info_page(http, server, port, STATUS_PAGE, NULL, NULL);
    read_release(patient, page);
    return TRUE;
}

static void ask_rest_status(Patient *patient, const ServerName *server, const ThrottleSettings *settings,
                            HttpClient *http, GError **error)
{
    g_auto(Figures) figures = figures_none(0);
    Limits limits = limits_default();
    g_autoptr(GBytes) status = fetch_rest_status(http, settings, patient->table, error);
    if (status == NULL)
        return;
    if (parse_cluster_status(span_of_bytes(status), server, "", &limits, &figures))
        patient->figures = g_strdup("REST's /status/cluster");
    else
        ferry_set_error(error, FERRY_ERROR_FAILED, "/status/cluster does not list %s", server->host);
}

void ask_servers(Patient *patient, const ThrottleSettings *settings, const TableSettings *limits)
{
    patient->release = table_try_version(patient->table);
    patient->clock_ahead = patient->table->endpoint.clock_ahead;
    g_autoptr(GArray) regions = list_some_regions(patient, limits);
    if (regions == NULL || regions->len == 0) {
        patient->why_no_figures = g_strdup("the gateway names no region server yet");
        return;
    }
    const Region *region = &g_array_index(regions, Region, 0);
    ServerName server = {.port = region->port};
    g_strlcpy(server.host, region->host, sizeof server.host);

    g_autoptr(HttpClient) http = http_client_new(NULL);
    g_autoptr(GError) failure = NULL;
    g_auto(Figures) loads = figures_none(0);
    gint64 port = find_info_port(settings, patient->table, &server);
    if (port != 0)
        ask_info_port(patient, &server, port, http, &failure);
    if (probe_has_region_loads(patient->table) && fetch_region_loads(patient->table, &server, &loads, NULL)) {
        g_free(patient->figures);
        patient->figures = g_strdup("the region servers' RPC");
    }
    if (patient->figures != NULL)
        return;
    if (probe_has_rest_status(settings, patient->table)) {
        g_clear_error(&failure);
        ask_rest_status(patient, &server, settings, http, &failure);
    }
    patient->why_no_figures = g_strdup(failure != NULL ? failure->message : "--info-port is 0");
}

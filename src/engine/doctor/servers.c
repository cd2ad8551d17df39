/* What a cluster's web pages tell: its release, its clock, and whether the throttle will have figures. */
#include "engine/doctor/examination.h"
#include "engine/throttle/probe.h"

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

/* NULL unless this is a region server's status page. */
static char *read_release(GBytes *page)
{
    g_autoptr(GRegex) release =
        g_regex_new("HBase Version</td>\\s*<td>([\\w.-]{1,40})", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return page != NULL && g_regex_match(release, g_bytes_get_data(page, NULL), 0, &match)
               ? g_match_info_fetch(match, 1)
               : NULL;
}

/* Either page will do. The bean is empty for a while after regions open or close. */
static gboolean ask_info_port(Patient *patient, const ServerName *server, gint64 port, HttpClient *http,
                              GError **error)
{
    g_auto(Figures) figures = figures_none(0);
    g_autoptr(GBytes) bean = fetch_info_page(http, server, port, SERVER_BEAN, NULL, error);
    if (bean == NULL)
        return FALSE;
    gint64 clock_ahead = http_reply(http)->clock_ahead;
    g_autoptr(GBytes) page = fetch_info_page(http, server, port, STATUS_PAGE, NULL, NULL);
    g_autofree char *release = read_release(page);
    if (is_other_servers_bean(span_of_bytes(bean), server) ||
        (release == NULL && !parse_server_bean(span_of_bytes(bean), &figures)))
        return fail(error, FERRY_ERROR_FAILED, "port %d of %s is not its region server's", (int)port,
                    server->host);
    patient->figures = g_strdup_printf("the region servers' port %d", (int)port);
    patient->clock_ahead = patient->clock_ahead != 0 ? patient->clock_ahead : clock_ahead;
    if (release != NULL) {
        g_free(patient->release);
        patient->release = g_steal_pointer(&release);
    }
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

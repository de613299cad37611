#include "client/cli/json.h"
#include "client/ctl/commands.h"
#include "client/table/text.h"
#include "proto/cleanup.h"
#include "proto/error.h"
#include "proto/macros.h"
#include "proto/size.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define LABEL "%-17s"

static const struct {
    const char *label, *name;
} counters[] = {
    { "Matrices", "matrices" }, { "Models", "models" },     { "Programs", "programs" },
    { "Clients", "clients" },   { "Requests", "requests" }, { "Gradients", "glm_gradients" },
    { "Passes", "glm_passes" },
};

struct facts {
    const char *socket;
    clmath_result *hello, *stats;
};

static void facts_clear(struct facts *facts) {
    clmath_result_free(facts->hello);
    clmath_result_free(facts->stats);
}

static const char *text_of(const clmath_result *result, const char *name) {
    const char *text = clmath_result_text(result, name);
    return text ? text : "unknown";
}

static uint64_t count_of(const clmath_result *result, const char *name) {
    const double number = clmath_result_number(result, name);
    return number >= 0 && number < 0x1p64 ? (uint64_t)number : 0;
}

/* NaN before the first pass. */
static double chains_per_pass(const clmath_result *stats) {
    const uint64_t passes = count_of(stats, "glm_passes");
    return passes > 0 ? (double)count_of(stats, "glm_gradients") / (double)passes : NAN;
}

/* Writes the values whose names start with `prefix`, without it. */
static void write_fields(yajl_gen json, const clmath_result *result, const char *prefix) {
    for (size_t i = 0; i < clmath_result_count(result); i++) {
        const char *name = clmath_result_name(result, i), *text = clmath_result_text(result, name);
        if (strncmp(name, prefix, strlen(prefix)) != 0)
            continue;
        if (text)
            json_text_field(json, name + strlen(prefix), text);
        else
            json_number_field(json, name + strlen(prefix), clmath_result_number(result, name));
    }
}

static clmath_status print_json(const struct facts *facts, clmath_error *err) {
    CLMATH_CLEANUP(json_closep) yajl_gen json = NULL;
    CLMATH_TRY(json_open(stdout, &json, err));
    yajl_gen_map_open(json);
    json_text_field(json, "socket", text_line(facts->socket).text);
    json_text_field(json, "version", text_of(facts->hello, "version"));
    json_number_field(json, "protocol", clmath_result_number(facts->hello, "protocol"));
    json_text_field(json, "device", text_of(facts->hello, "device"));
    write_fields(json, facts->stats, "");
    json_number_field(json, "chains_per_pass", chains_per_pass(facts->stats));
    json_text(json, "limits");
    yajl_gen_map_open(json);
    write_fields(json, facts->hello, "limits.");
    yajl_gen_map_close(json);
    yajl_gen_map_close(json);
    putchar('\n');
    return CLMATH_OK;
}

static void print_uptime(uint64_t seconds) {
    const uint64_t minutes = seconds / 60, hours = minutes / 60, days = hours / 24;
    printf(LABEL, "Uptime");
    if (days > 0)
        printf("%" PRIu64 " d ", days);
    printf("%" PRIu64 ":%02" PRIu64 ":%02" PRIu64 "\n", hours % 24, minutes % 60, seconds % 60);
}

static void print_text(const struct facts *facts) {
    const clmath_result *stats = facts->stats;
    printf(LABEL "clmathd %s\n", "Daemon", text_line(text_of(facts->hello, "version")).text);
    printf(LABEL "%s\n", "Socket", text_line(facts->socket).text);
    printf(LABEL "%s\n", "Device", text_line(text_of(facts->hello, "device")).text);
    print_uptime(count_of(stats, "uptime_seconds"));
    printf(LABEL "%s of %s\n", "Memory", clmath_size_text(count_of(stats, "memory_used")).text,
           clmath_size_text(count_of(stats, "memory_limit")).text);
    for (size_t i = 0; i < COUNT_OF(counters); i++)
        printf(LABEL "%" PRIu64 "\n", counters[i].label, count_of(stats, counters[i].name));
    if (isnan(chains_per_pass(stats)))
        printf(LABEL "-\n", "Chains per pass");
    else
        printf(LABEL "%.2f\n", "Chains per pass", chains_per_pass(stats));
}

clmath_status run_status(clmath_client *client, const struct arguments *arguments,
                         clmath_error *err) {
    CLMATH_CLEANUP(facts_clear) struct facts facts = { .socket = clmath_socket_path(client) };
    CLMATH_TRY(clmath_hello(client, &facts.hello, err));
    CLMATH_TRY(clmath_stats(client, &facts.stats, err));
    if (arguments->options.given[OPTION_JSON])
        return print_json(&facts, err);
    print_text(&facts);
    return CLMATH_OK;
}

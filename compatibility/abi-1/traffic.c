/* Prints how many bytes of global memory each dispatch loads and stores.
 *
 *   cc -shared -fPIC -I"$(rocjitsu --print-lib-dir)" traffic.c -o librocjitsu_plugin_traffic.so
 *   LD_LIBRARY_PATH=. rocjitsu --plugin traffic -- ./app */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "plugin_abi.h"

typedef struct {
  rj_hooks hooks;
  const rj_host *host;
} Traffic;

/* Workgroups on several threads add to it. */
typedef struct {
  const char *name;
  atomic_ullong loaded, stored;
} Totals;

static const char *configure(void *state, const rj_host *host, uint32_t *wants) {
  ((Traffic *)state)->host = host;
  *wants = RJ_WANTS_GLOBAL;
  return NULL;
}

static void *dispatch_begin(void *state, const rj_dispatch *dispatch) {
  (void)state;
  Totals *totals = calloc(1, sizeof *totals);
  if (!totals) abort();
  totals->name = dispatch->name;
  return totals;
}

static void batch(void *state, void *dispatch, void *workgroup, const rj_batch *batch) {
  (void)state, (void)workgroup;
  Totals *totals = dispatch;
  for (const rj_event *event = batch->events.first; event != batch->events.end; event = rj_next_event(event)) {
    const rj_memory_event *access = (const rj_memory_event *)event;
    if (event->kind != RJ_EVENT_KIND_MEMORY || access->space != RJ_SPACE_GLOBAL) continue;
    unsigned long long bytes = (unsigned long long)access->bytes * __builtin_popcountll(access->lanes);
    if (access->kind != RJ_ACCESS_KIND_STORE) totals->loaded += bytes;
    if (access->kind != RJ_ACCESS_KIND_LOAD) totals->stored += bytes;
  }
}

static void dispatch_end(void *state, void *dispatch) {
  const rj_host *host = ((Traffic *)state)->host;
  Totals *totals = dispatch;
  char line[256];
  int length = snprintf(line, sizeof line, "%.160s: %llu bytes loaded, %llu stored\n", totals->name,
                        atomic_load(&totals->loaded), atomic_load(&totals->stored));
  host->write(host, line, (size_t)length);
  free(totals);
}

static rj_hooks *traffic_create(const char *config_json) {
  (void)config_json;
  Traffic *traffic = malloc(sizeof *traffic);
  if (!traffic) return NULL;
  rj_init_hooks(&traffic->hooks, traffic);
  traffic->hooks.configure = configure;
  traffic->hooks.dispatch_begin = dispatch_begin;
  traffic->hooks.batch = batch;
  traffic->hooks.dispatch_end = dispatch_end;
  return &traffic->hooks;
}

static void traffic_destroy(rj_hooks *hooks) { free(hooks->state); }

ROCJITSU_DEFINE_PLUGIN(traffic, "traffic", "you@example.com", "1.0", "{}")

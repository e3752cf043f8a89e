/* Prints memory and barrier events, after the source line of their instruction. Global addresses are printed
 * modulo 1 MiB, and only the first four lanes of an event are. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "plugin_abi.h"

static const rj_host *host;
static uint32_t wanted;

static const char *configure(void *state, const rj_host *given, uint32_t *wants) {
  (void)state;
  host = given;
  *wants = wanted;
  return NULL;
}

static int print_dwords(char *text, const char *label, const rj_memory_event *access, uint16_t at, unsigned count, int lane) {
  int length = 0;
  for (unsigned dword = 0; at && dword < count; ++dword)
    length += sprintf(text + length, "%s%x", dword ? "," : label, rj_event_dwords(&access->header, at)[dword * access->width + lane]);
  return length;
}

static int print_access(char *text, const rj_memory_event *access, const rj_batch *batch) {
  static const char *kinds[] = {"load", "store", "atomic"}, *spaces[] = {"global", "lds", "scratch"};
  int length = sprintf(text, "%s %s %u%s", kinds[access->kind], spaces[access->space], access->bytes, access->offsets_at ? " listed" : "");
  uint64_t lanes = access->lanes;
  for (int shown = 0; lanes && shown < 4; ++shown, lanes &= lanes - 1) {
    int lane = __builtin_ctzll(lanes);
    uint64_t address = rj_lane_address(access, lane);
    length += sprintf(text + length, " %d@%x", lane, (unsigned)(address & 0xfffff));
    length += print_dwords(text + length, "<", access, access->data_at, access->data_dwords, lane);
    length += print_dwords(text + length, ">", access, access->results_at, (access->bytes + 3) / 4, lane);
    /* What a store is about to replace. */
    uint32_t old = 0;
    if (access->kind == RJ_ACCESS_KIND_STORE && wanted & RJ_WANTS_ORDER && access->space != RJ_SPACE_SCRATCH) {
      if (access->space == RJ_SPACE_LDS) memcpy(&old, batch->lds.items + address, 4);
      else host->read(host, 0, address, &old, 4);
      length += sprintf(text + length, "/%x", old);
    }
  }
  return length;
}

static void batch(void *state, void *dispatch, void *workgroup, const rj_batch *batch) {
  static const char *ops[] = {"arrive", "complete", "depart", "init", "join", "leave"};
  static const char *barriers[] = {"workgroup", "named", "cluster", "gws"};
  (void)state, (void)dispatch, (void)workgroup;
  for (const rj_event *event = batch->events.first; event != batch->events.end; event = rj_next_event(event)) {
    char text[1000];
    int length = sprintf(text, "%u ", host->locate(host, event->instruction)->frames.items[0].line);
    const rj_barrier_event *barrier = (const rj_barrier_event *)event;
    if (event->kind == RJ_EVENT_KIND_MEMORY) {
      length += print_access(text + length, (const rj_memory_event *)event, batch);
    } else if (event->kind == RJ_EVENT_KIND_BARRIER) {
      length += sprintf(text + length, "wave %u %s %s %u", batch->wave, ops[barrier->op], barriers[barrier->barrier], barrier->id);
      if (barrier->waves) length += sprintf(text + length, " for %x", barrier->waves);
    } else {
      continue;
    }
    text[length++] = '\n';
    host->write(host, text, length);
  }
}

static rj_hooks *events_create(const char *config_json) {
  static rj_hooks hooks;
  wanted = RJ_WANTS_RUNS | RJ_WANTS_BARRIERS | RJ_WANTS_GLOBAL | RJ_WANTS_LDS | RJ_WANTS_SCRATCH;
  if (strstr(config_json, "\"values\":true")) wanted |= RJ_WANTS_DATA | RJ_WANTS_RESULTS;
  if (strstr(config_json, "\"order\":true")) wanted |= RJ_WANTS_ORDER | RJ_WANTS_LDS_ORDER;
  rj_init_hooks(&hooks, NULL);
  hooks.configure = configure;
  hooks.batch = batch;
  return &hooks;
}

static void events_destroy(rj_hooks *hooks) { (void)hooks; }

ROCJITSU_DEFINE_PLUGIN(events, "events", "", "",
                       "{\"values\": {\"type\": \"boolean\", \"default\": false},"
                       " \"order\": {\"type\": \"boolean\", \"default\": false}}")

/* A plugin that is unusual in the way that a macro says. */
#include <string.h>

#include "plugin_abi.h"

#ifndef ABI
#define ABI RJ_ABI_VERSION
#endif

static const rj_host *host;
static char config[200];

const PluginMetadata *rocjitsu_plugin_metadata(void) {
  static const PluginMetadata metadata = {
      ABI, "odd", "", "", "{\"word\": {\"type\": \"string\"}, \"count\": {\"type\": \"number\", \"default\": 3}}"};
  return &metadata;
}

static const char *configure(void *state, const rj_host *given, uint32_t *wants) {
  (void)state, (void)wants;
  host = given;
  return NULL;
}

static void init(void *state) {
  (void)state;
  host->write(host, config, strlen(config));
}

static void crash(void *state) { *(volatile int *)state = 0; }

void *rocjitsu_plugin_create(const char *config_json) {
  static rj_hooks hooks;
  strncpy(config, config_json, sizeof config - 1);
  rj_init_hooks(&hooks, NULL);
  hooks.configure = configure;
  hooks.init = init;
  /* The table is shorter than today's, as an old plugin's is, so this must never be called. */
  hooks.shutdown = crash;
  hooks.size = offsetof(rj_hooks, shutdown);
#if defined(FUTURE)
  ++hooks.revision;
#elif defined(FOREIGN)
  hooks.magic = (uintptr_t)&hooks;
#elif defined(FAILS)
  return NULL;
#endif
  return &hooks;
}

#ifndef INCOMPLETE
void rocjitsu_plugin_destroy(void *hooks) { (void)hooks; }
#endif

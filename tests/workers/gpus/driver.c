// A stand-in for NVIDIA's libnvidia-ml and libcuda, and for AMD's libamdhip64.
// STAND_IN_GPUS lists the cards as "ID,MODEL,MAJOR,MINOR;...". A model "lost" does not answer, and one that ends in "/N"
// is split into N MIG instances. "withheld" is another job's. A file STATE/ID marks a card as fallen off the bus.
// STAND_IN_UVM names a device file that cuInit creates, as the real one does outside a sandbox.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct card { char id[64], model[64]; int major, minor, instances, slot; } cards[8], instance;
static unsigned count;

int nvmlInitWithFlags(void) {
  const char *list = getenv("STAND_IN_GPUS");
  int used;
  for (count = 0; list && *list; list += used, ++count) {
    struct card *c = &cards[count];
    sscanf(list, "%[^,],%[^,],%d,%d;%n", c->id, c->model, &c->major, &c->minor, &used);
    char *split = strchr(c->model, '/');
    c->instances = split ? *split = 0, atoi(split + 1) : -1;
  }
  return 0;
}
int nvmlShutdown(void) { return 0; }
int nvmlDeviceGetCount_v2(unsigned *out) { *out = count; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, struct card **out) {
  *out = &cards[index];
  return !strcmp(cards[index].model, "lost") ? 15 : !strcmp(cards[index].model, "withheld") ? 4 : 0;
}
int nvmlDeviceGetUUID(struct card *c, char *out) { strcpy(out, c->id); return 0; }
int nvmlDeviceGetName(struct card *c, char *out) { strcpy(out, c->model); return 0; }
int nvmlDeviceGetMinorNumber(struct card *c, unsigned *out) { *out = 200 + (c - cards); return 0; }
int nvmlSystemGetDriverVersion(char *out) { strcpy(out, "580.1"); return 0; }
int nvmlDeviceGetCudaComputeCapability(struct card *c, int *major, int *minor) {
  *major = c->major, *minor = c->minor;
  return 0;
}
int nvmlDeviceGetMigMode(struct card *c, unsigned *out) { *out = 1; return c->instances < 0 ? 3 : 0; }
int nvmlDeviceGetMaxMigDeviceCount(struct card *c, unsigned *out) { *out = 7; return 0; }
int nvmlDeviceGetMigDeviceHandleByIndex(struct card *c, int slot, struct card **out) {
  sprintf(instance.id, "MIG-%d%s", instance.slot = slot, c->id + 3);
  sprintf(instance.model, "%s MIG 1g.10gb", c->model);
  *out = &instance;
  return slot < c->instances ? 0 : 6;
}
int nvmlDeviceGetGpuInstanceId(struct card *c, unsigned *out) { *out = 7 + c->slot; return 0; }
int nvmlDeviceGetComputeInstanceId(struct card *c, unsigned *out) { *out = 0; return 0; }

static char module[1 << 16];

int cuInit(void) {
  char mark[4096];
  const char *id = getenv("CUDA_VISIBLE_DEVICES");
  if (!id || !*id)
    return 100;
  if (getenv("STAND_IN_UVM"))
    fclose(fopen(getenv("STAND_IN_UVM"), "w"));
  snprintf(mark, sizeof mark, "%s/%s", STATE, id);
  return access(mark, F_OK) ? 0 : 999;
}
int cuModuleLoad(void **out, const char *path) {
  fread(module, 1, sizeof module - 1, fopen(path, "r"));
  return strstr(module, ".target sm_") ? 0 : 218;
}
int cuModuleGetFunction(void) { return strstr(module, ".entry canary") ? 0 : 500; }
int cuMemcpyDtoH_v2(int *out) { *out = strstr(module, " 42;") ? 42 : 0; return 0; }
int cuDevicePrimaryCtxRetain(void) { return 0; }
int cuCtxSetCurrent(void) { return 0; }
int cuModuleGetGlobal_v2(void) { return 0; }
int cuLaunchKernel(void) { return 0; }
int cuCtxSynchronize(void) { return 0; }

int hipInit(void) { return 0; }
int hipMalloc(void **out, size_t size) { *out = calloc(size, 1); return 0; }
int hipMemsetD32(int *to, int value, size_t count) { while (count--) to[count] = value; return 0; }
int hipDeviceSynchronize(void) { return 0; }
int hipMemcpyDtoH(void *to, void *from, size_t size) { memcpy(to, from, size); return 0; }

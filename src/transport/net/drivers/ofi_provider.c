#include "transport/net/drivers/ofi_provider.h"

#include <stdlib.h>
#include <string.h>

#include "common/job.h"
#include "common/limits.h"

/* The oldest that Slingshot systems have. */
#define API_VERSION FI_VERSION(1, 15)

static struct fi_info *copy_of(const struct fi_info *info) {
  struct fi_info *copy = rs_ofi_library.dupinfo(info);
  if (!copy) rs_fatal("out of host memory");
  return copy;
}

/* From libfabric 2.1 EFA lists this fabric first, under the usual names. Its messages end at about 8 KiB. */
static struct fi_info *without_efa_direct(struct fi_info *offers) {
  for (struct fi_info **link = &offers, *offer; (offer = *link);) {
    if (offer->fabric_attr->name && !strcmp(offer->fabric_attr->name, "efa-direct")) {
      *link = offer->next;
      offer->next = NULL;
      rs_ofi_library.freeinfo(offer);
    } else {
      link = &offer->next;
    }
  }
  return offers;
}

/* Null if there are none. */
static struct fi_info *list_offers(uint64_t more_capabilities) {
  struct fi_info *hints = copy_of(NULL), *offers = NULL;
  hints->caps = FI_MSG | FI_RMA | more_capabilities;
  hints->mode = FI_CONTEXT | FI_CONTEXT2;
  hints->ep_attr->type = FI_EP_RDM;
  hints->tx_attr->op_flags = FI_DELIVERY_COMPLETE;
  hints->domain_attr->threading = FI_THREAD_DOMAIN;
  hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
  hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
  hints->domain_attr->mr_mode =
      FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT | FI_MR_HMEM;
  const int result = rs_ofi_library.getinfo(API_VERSION, NULL, NULL, 0, hints, &offers);
  rs_ofi_library.freeinfo(hints);
  if (result == -FI_ENODATA || rs_ofi_check(&(struct rs_worker){0}, result, "fi_getinfo")) return NULL;
  return without_efa_direct(offers);
}

/* A device is named as for UCX, "mlx5_0:1". Its domain has no port, and may have a suffix: "efa_0-rdm". */
static bool is_among(const struct fi_info *offer, const char *devices) {
  const char *domain = offer->domain_attr->name;
  for (const char *name = devices; *name; name += strcspn(name, ",")) {
    name += strspn(name, "," RS_WHITESPACE);
    const size_t length = strcspn(name, ":," RS_WHITESPACE);
    if (length && !strncmp(domain, name, length) && (!domain[length] || !strcmp(domain + length, "-rdm"))) return true;
  }
  return false;
}

static bool is_same(const struct fi_info *a, const struct fi_info *b) {
  return !strcmp(a->fabric_attr->prov_name, b->fabric_attr->prov_name) &&
         !strcmp(a->domain_attr->name, b->domain_attr->name);
}

static struct rs_text text_of_offers(const struct fi_info *offers) {
  struct rs_text text = {0};
  for (const struct fi_info *offer = offers; offer; offer = offer->next) {
    const struct fi_info *first = offers;
    while (!is_same(first, offer)) first = first->next;
    if (first == offer) rs_text_add(&text, " %s/%s", offer->fabric_attr->prov_name, offer->domain_attr->name);
  }
  return text;
}

/* This listing has every provider of the build, whether it has a device or not. Newer ones ignore FI_PROVIDER in it. */
static struct rs_text text_of_providers(void) {
  struct rs_text text = {0};
  struct fi_info *providers = NULL;
  if (rs_ofi_library.getinfo(API_VERSION, NULL, NULL, FI_PROV_ATTR_ONLY, NULL, &providers) != 0) return text;
  for (const struct fi_info *provider = providers; provider; provider = provider->next) {
    const char *name = provider->fabric_attr->prov_name;
    if (strncmp(name, "ofi_", 4) != 0 && strncmp(name, "off_", 4) != 0) rs_text_add(&text, " %s", name);
  }
  rs_ofi_library.freeinfo(providers);
  return text;
}

static struct fi_info *refuse_provider(void) {
  const char *asked = getenv("FI_PROVIDER");
  const struct rs_text providers = text_of_providers();
  const uint32_t version = rs_ofi_library.version();
  RS_FAILURE("libfabric %u.%u finds no device for reliable messages and RDMA with FI_PROVIDER%s%s%s%s; %s",
             FI_MAJOR(version), FI_MINOR(version), asked ? "=" : " unset", asked ? asked : "",
             providers.length ? "; its providers are" : "", providers.chars,
             rs_advice("change or unset FI_PROVIDER (fi_info -l lists them), or set ROC_SHMEM_NETWORK=ucx"));
  return NULL;
}

/* Asking for FI_HMEM at once could pass over the best provider for a slower one that has it. */
static struct fi_info *with_hmem(const struct fi_info *chosen) {
  struct fi_info *offers = list_offers(FI_HMEM);
  const struct fi_info *offer = offers;
  while (offer && !(is_same(offer, chosen) && offer->addr_format == chosen->addr_format)) offer = offer->next;
  struct fi_info *copy = copy_of(offer ? offer : chosen);
  if (offers) rs_ofi_library.freeinfo(offers);
  return copy;
}

struct fi_info *rs_ofi_choose(struct rs_job *job, const char *devices, bool wants_hmem) {
  struct fi_info *offers = list_offers(0);
  if (!offers) return refuse_provider();
  const struct fi_info *offer = offers;
  while (offer && devices && !is_among(offer, devices)) offer = offer->next;
  if (!offer && *job->settings.nic) {
    RS_FAILURE("libfabric has no device \"%s\", only%s; change ROC_SHMEM_NIC or FI_PROVIDER", job->settings.nic,
               text_of_offers(offers).chars);
    rs_ofi_library.freeinfo(offers);
    return NULL;
  }
  /* The device that init picked gives way to the provider that the user did. */
  if (!offer) offer = offers;
  struct fi_info *chosen = wants_hmem ? with_hmem(offer) : copy_of(offer);
  rs_ofi_library.freeinfo(offers);
  /* As a default, it would have tcp acknowledge every message. */
  chosen->tx_attr->op_flags = 0;
  return chosen;
}

bool rs_ofi_is_adapter(const struct fi_info *info) {
  struct rs_text core = {0};
  const char *name = info->fabric_attr->prov_name; /* such as "tcp;ofi_rxm" */
  rs_text_add(&core, "%.*s", (int)strcspn(name, ";"), name);
  return rs_setting_find_word("tcp|net|sockets|udp|shm", core.chars) < 0;
}
